"""Simulated participants. They go through the same entry, ingest and verdicts as people."""

import random
import string
from datetime import timedelta

from django.db.models import F

from experiments.datasets.progress import Progress, unwatched
from experiments.studies import endings, pool
from experiments.studies.adaptive.steering import steer
from experiments.studies.answers import Device
from experiments.studies.models import TRIAL_IDS_PER_SESSION, Session, Study
from experiments.studies.observers import CARELESS_STYLES, Observer
from experiments.studies.participation import steps
from experiments.studies.participation.entry import Arrival, enter
from experiments.studies.participation.ingest import MAX_ANSWERS_PER_REQUEST, parse_submission, store
from experiments.studies.participation.tokens import bearer_of, session_of
from experiments.studies.trials import Trial

RUSHED_RT_SHARE = 0.25


def simulate(study: Study, people: int, progress: Progress = unwatched) -> None:
    """Up to `people` take the study, one after another, until it is full. Run again, it resumes."""
    if not study.simulated:
        raise ValueError("simulated participants never answer a live study")
    # People would be at work together, and so each would be steered by fewer answers than there are.
    shares, at_once = study.task.simulation, study.max_active_sessions or 1
    for number in range(1, people + 1):
        rng = random.Random(f"{study.seed}-{number}")
        style = rng.choice(CARELESS_STYLES) if rng.random() < shares.careless else "careful"
        if (number - 1) % at_once == 0:
            _steer(study)
        participant = SimulatedParticipant(study, f"simulated-{number}", Observer.draw(rng, style))
        if not participant.arrive():
            break
        participant.work(drops_out=rng.random() < shares.dropout)
        progress("Simulated participants", number, people)
    _steer(study)
    progress("Simulated participants", people, people)


def _steer(study: Study) -> None:
    if study.task.is_steered:
        steer(Study.objects.get(pk=study.pk))


class SimulatedParticipant:
    def __init__(self, study: Study, name: str, observer: Observer) -> None:
        self.study = study
        self.name = name
        self.observer = observer

    def arrive(self) -> bool:
        """False if the study has no place."""
        task = self.study.task
        device = Device(kind=task.devices[0], screen_width=4096, screen_height=4096)
        arrival = Arrival(study=self.study.slug, participant=self.name, device=device, consent=task.consent_version)
        self._step = enter(arrival, simulated=True)
        if "token" not in self._step:
            return False
        self._bearer = bearer_of(self._step["token"])
        self.session = session_of(self._bearer)
        return True

    def work(self, *, drops_out: bool = False) -> None:
        session, step = self.session, self._step
        while step["step"] != "end":
            if step["step"] == "questions":
                answers = {question.name: (question.choices or ["simulated"])[0] for question in session.task.questions}
                steps.answer_questions(session, steps.Questionnaire(answers=answers))
            else:
                ids = [shown["id"] for shown in step["trials"]]
                stops = drops_out and step["step"] == "trials"
                self._answer(ids[: self.observer.rng.randrange(len(ids))] if stops else ids, session.trials())
                if stops:
                    with pool.locked(self.study):
                        session.reload()
                        endings.drop_out(session)
                    return
            step = steps.next_step(session)

    def _answer(self, ids: list[int], trials: list[Trial]) -> None:
        task, answers, spent_ms = self.session.task, [], 0.0
        for trial_id in ids:
            trial = trials[trial_id % TRIAL_IDS_PER_SESSION]
            response, rt_ms = self._respond(trial)
            spent_ms += task.gap_ms + task.fixation_ms + rt_ms
            if task.deadline_ms and rt_ms > task.deadline_ms:
                so_far = "" if task.choices(trial) else response[: int(len(response) * task.deadline_ms / rt_ms)]
                answers.append({"trial": trial_id, "response": so_far, "rt_ms": None, "evidence": {"timed_out": True}})
            else:
                answers.append({"trial": trial_id, "response": response, "rt_ms": round(rt_ms, 1)})
        submissions = [
            parse_submission(self._bearer, answers[start : start + MAX_ANSWERS_PER_REQUEST])
            for start in range(0, len(answers), MAX_ANSWERS_PER_REQUEST)
        ]
        # The time that a person would have taken passes at once.
        Session.objects.filter(pk=self.session.pk).update(
            consented_at=F("consented_at") - timedelta(milliseconds=spent_ms)
        )
        store(submissions)
        if rejected := [rejection for submission in submissions for rejection in submission.rejected]:
            raise RuntimeError(f"the server refused a simulated answer: {rejected[0]}")

    def _respond(self, trial: Trial) -> tuple[str, float]:
        task, observer, rng = self.session.task, self.observer, self.observer.rng
        response, rt_ms = task.simulate(trial, self.study.catalogue, observer)
        # The careless try in practice, so that it is the quality rules that must catch them.
        if observer.style == "careful" or trial.role == "practice":
            return response, rt_ms
        choices = task.choices(trial) or ["".join(rng.choices(string.ascii_lowercase, k=5))]
        if observer.style == "one-key":
            return choices[0], rt_ms
        return rng.choice(choices), rt_ms * (RUSHED_RT_SHARE if observer.style == "rushing" else 1)
