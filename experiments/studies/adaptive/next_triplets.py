"""Keeping a triplet study's embedding up to date, and replacing its next trials with the most telling ones."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from experiments.studies import insight
from experiments.studies.adaptive.embedding import Indices
from experiments.studies.adaptive.triplets import TripletSampler
from experiments.studies.models import Session, Steering, Study
from experiments.studies.performance import Sheet
from experiments.studies.tasks.triplet import Triplet
from experiments.studies.trials import Trial

FEWEST_HELD_OUT = 20
MOST_POINTS = 200
MOST_MAPPED = 2000


@dataclass
class _Memory:
    """A completed session's answers never change, so each is read once."""

    answers: dict[int, Indices] = field(default_factory=dict)
    """Rows of three stimuli, the option that was chosen, and 1 in the random share."""
    sampler: TripletSampler | None = None


@lru_cache(maxsize=insight.REMEMBERED_STUDIES)
def _memory_of(slug: str) -> _Memory:
    return _Memory()


def next_triplets(study: Study, task: Triplet, rows: dict[int, Trial]) -> dict[int, Trial]:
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
