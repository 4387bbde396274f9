"""Steering a study by its answers: rewriting the next trials of its pool, and stopping it.

A worker does this between sessions. Serving never waits for it, and a trial that it has not reached stays as planned.
"""

import io
import random
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from django.db.models import F

from experiments.projects.log import Kind, log
from experiments.studies import insight, pool
from experiments.studies.adaptive.embedding import Indices
from experiments.studies.adaptive.triplets import TripletSampler
from experiments.studies.models import PoolTrial, Session, Steering, Study
from experiments.studies.performance import Sheet
from experiments.studies.tasks.base import Task
from experiments.studies.tasks.triplet import Triplet
from experiments.studies.trials import Trial

MOST_TRIALS_AHEAD = 20_000
ROWS_PER_TRANSACTION = 200
FEWEST_HELD_OUT = 20
MOST_POINTS = 200
MOST_MAPPED = 2000
# With fewer, a high reliability may be luck.
FEWEST_JUDGMENTS_TO_STOP = 3
Rows = dict[int, Trial]


def steer_changed() -> None:
    """A simulation steers itself, so that it comes out the same each time."""
    for steering in Steering.objects.filter(study__simulated=False).exclude(revision=F("study__revision")).only("pk"):
        steer(Study.objects.get(pk=steering.pk))


def steer(study: Study) -> None:
    task, row = study.task, Steering.objects.filter(study=study)
    as_seen = row.filter(wants_features=row.values_list("wants_features", flat=True).get())
    with insight.summing_up:
        if task.target_reliability:
            _stop_if_reliable(study)
        if task.sampling == "adaptive":
            _rewrite(study, _choose_triplets(study, task) if isinstance(task, Triplet) else _choose_stimuli(study))
    # Unless features came meanwhile, which call for another turn.
    as_seen.update(revision=study.revision)


def _stop_if_reliable(study: Study) -> None:
    _, labels = insight.refresh(study)
    if not (labels and (reliability := labels.statistics.reliability)):
        return
    judgments = [stimulus.judgments for stimulus in labels.stimuli]
    is_covered = min(judgments) > 0 and np.mean(judgments) >= FEWEST_JUDGMENTS_TO_STOP
    if is_covered and reliability.whole >= (study.task.target_reliability or 1):
        reason = f"The RT labels reached a reliability of {reliability.whole:.2f}."
        if Study.objects.filter(pk=study.pk, stopped="", goes_on=False).update(stopped=reason):
            log(study.project_id, "Fechner", Kind.RECRUITED, f"Stopped {study}. {reason}")


def _ahead(study: Study) -> Rows:
    """The trials that those who come next will get."""
    people = study.max_active_sessions or max(1, study.pool_size // study.task.trials_per_participant // 10)
    rows = pool.free_trials(study).filter(condition="").order_by("id").values_list("pk", "trial")
    found = rows[: min((people + 1) * study.task.trials_per_participant, MOST_TRIALS_AHEAD)]
    return {pk: trial for pk, row in found if (trial := Trial(*row)).sampling != "random"}


def _rewrite(study: Study, rows: Rows) -> None:
    """In short transactions. A trial that somebody has leased meanwhile is left alone."""
    keys = list(rows)
    for start in range(0, len(keys), ROWS_PER_TRANSACTION):
        with pool.locked(study):
            free = PoolTrial.objects.filter(pk__in=keys[start : start + ROWS_PER_TRANSACTION], holder=None)
            pool.replace({pk: rows[pk]._replace(sampling="adaptive") for pk in free.values_list("pk", flat=True)})


def _choose_stimuli(study: Study) -> Rows:
    """Each new trial has the right answer and the level of the one that it replaces, so sessions stay balanced."""
    from experiments.studies.adaptive.rt_labels import Doubts, Offers  # scipy would add 40 MB to an idle worker

    task, rng, rows = study.task, random.Random(f"{study.seed} {study.revision}"), _ahead(study)
    if not (rows and (tally := insight.refresh(study)[0])):
        return {}
    doubts = Doubts(tally.timed, len(study.catalogue.stimuli))
    for row in PoolTrial.objects.filter(holder__in=pool.active_sessions(study)).values_list("trial", flat=True):
        doubts.expect(Trial(*row).judged)
    chosen: Rows = {}
    waiting = list(rows.items())
    # Each session draws on a round of its own, and so meets no stimulus twice.
    for start in range(0, len(waiting), task.trials_per_participant):
        alike: dict[Hashable, list[Trial]] = defaultdict(list)
        for trial in task.plan_round(study.catalogue, rng):
            alike[_answer_of(task, trial)].append(trial)
        offers = {answer: Offers(doubts, [trial.judged for trial in trials]) for answer, trials in alike.items()}
        for pk, old in waiting[start : start + task.trials_per_participant]:
            if (answer := _answer_of(task, old)) in offers and (at := offers[answer].take()) is not None:
                chosen[pk] = alike[answer][at]._replace(perturbation=old.perturbation, level=old.level)
    return chosen


def _answer_of(task: Task, trial: Trial) -> str:
    return trial.expected if task.choices(trial) else ""


@dataclass
class _Memory:
    """A completed session's answers never change, so each is read once."""

    answers: dict[int, Indices] = field(default_factory=dict)
    """Rows of three stimuli, the option that was chosen, and 1 in the random share."""
    sampler: TripletSampler | None = None


@lru_cache(maxsize=insight.REMEMBERED_STUDIES)
def _memory_of(slug: str) -> _Memory:
    return _Memory()


def _choose_triplets(study: Study, task: Triplet) -> Rows:
    memory, steering = _memory_of(study.slug), Steering.objects.get(study=study)
    included = {session.pk: session for session in study.sessions.filter(included=True).order_by("pk")}
    count = len(study.catalogue.stimuli)
    features = np.load(io.BytesIO(steering.features)).astype(float) if steering.features else np.zeros((count, 0))
    has_lost_somebody = not memory.answers.keys() <= included.keys()
    if has_lost_somebody or not memory.sampler or memory.sampler.embedding.features.shape != features.shape:
        memory.sampler = TripletSampler(features, task.is_anchored, task.random_share, study.seed)
    memory.answers = {pk: memory.answers[pk] if pk in memory.answers else _answers(included[pk]) for pk in included}
    answers, sampler = np.vstack([np.empty((0, 5), np.intp), *memory.answers.values()]), memory.sampler
    learnt, held_out = answers[answers[:, 4] == 0], answers[answers[:, 4] == 1]
    sampler.learn(learnt[:, :3], learnt[:, 3])

    history = [point for point in steering.history if point[0] < len(answers)]
    if len(learnt) and len(held_out) >= FEWEST_HELD_OUT:
        history = history[:: 1 + (len(history) >= MOST_POINTS)]
        history.append([len(answers), round(sampler.accuracy(held_out[:, :3], held_out[:, 3]), 4), len(held_out)])
    mapped = _flattened(sampler.embedding.points[:MOST_MAPPED], steering.map) if len(learnt) else []
    Steering.objects.filter(study=study).update(history=history, map=mapped)

    if not (len(learnt) or features.size):
        return {}
    rows = _ahead(study)
    return {
        pk: rows[pk]._replace(images=shown) for pk, shown in zip(rows, sampler.choose(len(rows)).tolist(), strict=True)
    }


def _answers(session: Session) -> Indices:
    counted = (outcome for outcome in Sheet(session).outcomes.values() if not outcome.excluded and outcome.response)
    rows = [[*one.trial.images, int(one.response) - 1, one.trial.sampling == "random"] for one in counted]
    return np.array(rows, np.intp).reshape(-1, 5)


def _flattened(points: np.ndarray, before: Sequence[Sequence[float]]) -> list[list[float]]:
    """Onto its two widest axes. Neither is flipped, so that the picture holds still as it grows."""
    centred = points - points.mean(axis=0)
    flat = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    flat *= np.where((flat * before).sum(axis=0) < 0, -1, 1) if len(before) else 1
    return flat.round(3).tolist()
