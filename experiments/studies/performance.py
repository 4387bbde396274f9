"""A session's stored answers, set beside its trials and scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from experiments.datasets.records import rt_exclusion
from experiments.studies.answers import Evidence
from experiments.studies.models import Session
from experiments.studies.quality.base import Answered, Performance
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Trial

# The exposure is a whole number of frames, so half a frame of error is rounding.
EXPOSURE_TOLERANCE_FRAMES = 1.5


class Outcome(NamedTuple):
    trial: Trial
    response: str
    rt_ms: float | None
    score: float | None
    evidence: Evidence
    excluded: str
    """Why this answer cannot count for a label, whoever gave it."""

    @property
    def usable(self) -> bool:
        """Counts towards the quota."""
        return not self.excluded and self.rt_ms is not None


class Stage(NamedTuple):
    name: str
    indices: list[int]
    again: bool = False


def exposure_missed(task: Task, trial: Trial, rt_ms: float | None, evidence: Evidence) -> bool:
    if not (task.exposure_ms and trial.judged and evidence.frame_ms) or evidence.exposure_ms is None:
        return False
    tolerance_ms = EXPOSURE_TOLERANCE_FRAMES * evidence.frame_ms
    # An early answer, or the deadline, rightly cuts the exposure short.
    shortest_ms = min(task.exposure_ms, (task.deadline_ms or task.exposure_ms) if rt_ms is None else rt_ms)
    return not shortest_ms - tolerance_ms <= evidence.exposure_ms <= task.exposure_ms + tolerance_ms


def _exclusion(task: Task, trial: Trial, rt_ms: float | None, evidence: Evidence) -> str:
    if trial.role != "scored":
        return f"{trial.role} trial"
    if trial.awaits_level:
        return "answered before it was shown"
    if evidence.hidden or not evidence.focused:
        return "page hidden or unfocused"
    if evidence.timed_out and not task.choices(trial):
        return "still typing at the deadline"
    if evidence.interrupted:
        return "shown before a reload"
    if exposure_missed(task, trial, rt_ms, evidence):
        return "wrong exposure"
    return rt_exclusion(rt_ms, task.rt_min_ms, task.rt_max_ms)


@dataclass
class Sheet:
    session: Session

    @classmethod
    def blank(cls, session: Session, trials: list[Trial]) -> "Sheet":
        """For a session that has just been made, about which the database need not be asked."""
        sheet = cls(session)
        sheet.trials, sheet.outcomes = trials, {}
        return sheet

    @cached_property
    def trials(self) -> list[Trial]:
        return self.session.trials()

    @cached_property
    def outcomes(self) -> dict[int, Outcome]:
        """By the trial's index, in order."""
        task, trials, outcomes = self.session.task, self.trials, {}
        score = task.score
        for index, response, rt_ms, stored in self.session.stored_answers():
            trial, evidence = trials[index], Evidence.model_validate_json(stored)
            excluded = _exclusion(task, trial, rt_ms, evidence)
            outcomes[index] = Outcome(trial, response, rt_ms, score(trial.expected, response), evidence, excluded)
        return outcomes

    @cached_property
    def main(self) -> list[int]:
        """The indices of the trials after practice."""
        return [index for index, trial in enumerate(self.trials) if trial.role != "practice"]

    def unanswered(self, indices: list[int]) -> list[int]:
        return [index for index in indices if index not in self.outcomes]

    def stage(self) -> Stage | Session.Status:
        """What is left to do, or else how the session ends."""
        task = self.session.task
        for attempt in range(task.practice_attempts):
            practice = [
                at for at, trial in enumerate(self.trials) if (trial.role, trial.origin) == ("practice", attempt)
            ]
            if self.unanswered(practice):
                return Stage("practice", practice, again=attempt > 0)
            scores = [score for index in practice if (score := self.outcomes[index].score) is not None]
            if sum(scores) >= task.practice_pass * len(scores):
                return Stage("trials", self.main) if self.unanswered(self.main) else Session.Status.COMPLETE
        return Session.Status.FAILED_PRACTICE

    def performance(self) -> Performance:
        session = self.session
        assert session.ended_at and session.consented_at
        return Performance(
            [self._answered(self.outcomes[index]) for index in self.main],
            webdriver=session.device.get("webdriver", False),
            server_ms=(session.ended_at - session.consented_at).total_seconds() * 1000,
        )

    def _answered(self, outcome: Outcome) -> Answered:
        task, trial = self.session.task, outcome.trial
        repeats = None
        if trial.role == "repeat" and trial.origin is not None:
            first = self.outcomes[trial.origin]
            if first.response and outcome.response:
                repeats = (task.meaning(first.trial, first.response), task.meaning(trial, outcome.response))
        return Answered(
            trial.role,
            trial.expected,
            outcome.response,
            len(task.choices(trial)),
            outcome.score,
            outcome.rt_ms,
            outcome.evidence,
            exposure_missed(task, trial, outcome.rt_ms, outcome.evidence),
            repeats,
        )
