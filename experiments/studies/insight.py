"""What the answers so far add up to. Pages ask for it and a worker keeps it, so that no page reads trials."""

import math
import statistics
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from django.utils import timezone

from experiments.datasets.batches import batches
from experiments.datasets.labels import Labels, Tally
from experiments.datasets.records import LabelledStimulus, TrialTable
from experiments.studies.adaptive.quest import Threshold
from experiments.studies.adaptive.staircase import threshold_of
from experiments.studies.export import trials_of
from experiments.studies.models import Insight, Payment, Session, Study
from experiments.studies.performance import Sheet
from experiments.studies.quality.thresholds import Rungs, first_rungs, previews

BARS = 24
REMEMBERED_STUDIES = 6
# While people answer, summing a study up gets this share of a core. Small studies need far less.
SHARE_OF_TIME = 0.05
LONGEST_REST_S = 60
summing_up = threading.RLock()


def ask_for_insight(study: Study) -> Insight:
    """The latest, without its ranking. If that is behind the study, a worker is asked for a new one."""
    insight = Insight.objects.defer("ranking", "thresholds").get_or_create(study=study)[0]
    if insight.revision != study.revision and not insight.is_wanted:
        Insight.objects.filter(study=study).update(is_wanted=True)
    return insight


def refresh_wanted() -> None:
    for study in Study.objects.filter(insight__is_wanted=True):
        memory, began = _memory_of(study.slug), time.monotonic()
        if began < memory.rests_until and Session.objects.filter(status=Session.Status.ACTIVE).exists():
            continue
        if Insight.objects.filter(study=study, is_wanted=True).update(is_wanted=False):
            refresh(study)
            memory.rests_until = began + min((time.monotonic() - began) / SHARE_OF_TIME, LONGEST_REST_S)


@dataclass
class _Memory:
    """A completed session's answers never change, so each is read once, until one is excluded or erased."""

    tally: Tally | None = None
    tallied: set[int] = field(default_factory=set)
    thresholds: dict[int, Threshold | None] = field(default_factory=dict)
    rungs: dict[int, Rungs] = field(default_factory=dict)
    rests_until: float = 0


@lru_cache(maxsize=REMEMBERED_STUDIES)
def _memory_of(slug: str) -> _Memory:
    return _Memory()


def refresh(study: Study) -> tuple[Tally, Labels] | tuple[None, None]:
    """The tally may be read only while `summing_up` is held."""
    with summing_up:
        try:
            return _refresh(study, _memory_of(study.slug))
        except BaseException:
            _memory_of.cache_clear()  # a tally may hold half of a session
            raise


def _refresh(study: Study, memory: _Memory) -> tuple[Tally, Labels] | tuple[None, None]:
    task = study.task
    completed = list(study.sessions.filter(status=Session.Status.COMPLETE, preview=False).order_by("pk"))
    if memory.tally is None or not memory.tallied <= {session.pk for session in completed if session.included}:
        memory.tally = Tally(study.catalogue.stimuli, TrialTable(task.task, task.image_columns))
        memory.tallied = set()

    def new_trials() -> Iterator[Any]:
        for session in completed:
            sheet = Sheet(session)
            if session.pk not in memory.rungs:
                if len(sheet.unanswered(sheet.main)):  # it has just been erased
                    continue
                memory.rungs[session.pk] = first_rungs(task.quality, sheet.performance())
            if session.included and session.pk not in memory.tallied:
                memory.tallied.add(session.pk)
                memory.thresholds[session.pk] = threshold_of(sheet)
                yield from trials_of(sheet)

    for batch in batches(new_trials()):
        memory.tally.add(batch)
    summary, ranking = _pay(study, completed), []
    if memory.tallied:
        labels = memory.tally.labels(task.rt_label)
        ranking = _ranking(labels.stimuli)
        summary |= labels.statistics.model_dump() | {
            "coverage": _bars([stimulus.judgments for stimulus in labels.stimuli], whole_numbers=True),
            "rts": _bars(memory.tally.timed.rt_ms.copy()),
        }
        if task.sampling == "staircase":
            summary["staircases"] = _staircases(
                [(s.condition, memory.thresholds[s.pk]) for s in completed if s.pk in memory.tallied]
            )
    thresholds = previews(task.quality, [(s, memory.rungs[s.pk]) for s in completed if s.pk in memory.rungs])
    fields = {"summary": summary, "ranking": ranking, "thresholds": thresholds, "made_at": timezone.now()}
    Insight.objects.update_or_create(study=study, defaults=fields | {"revision": study.revision})
    return (memory.tally, labels) if memory.tallied else (None, None)


def _pay(study: Study, completed: list[Session]) -> dict[str, Any]:
    """By the median time, as Prolific judges it. Simulated people take no time to read."""
    spans = [(s.ended_at - s.consented_at).total_seconds() / 60 for s in completed if s.ended_at and s.consented_at]
    if study.simulated or not (spans and (minutes := statistics.median(spans)) > 0):
        return {}
    reward = Payment.objects.filter(session=completed[0]).values_list("amount", flat=True).first() or 0
    return {"minutes": minutes, "hourly": 60 * float(reward) / minutes}


def _staircases(people: list[tuple[str, Threshold | None]]) -> list[dict[str, Any]]:
    """For each condition, the quartiles of the thresholds that lie within the levels."""
    found = []
    for condition in sorted({condition for condition, _ in people}):
        theirs = [threshold for of, threshold in people if of == condition]
        levels = [threshold.level for threshold in theirs if threshold]
        quartiles = [float(f"{level:.3g}") for level in np.percentile(levels, [25, 50, 75])] if levels else None
        found.append({"condition": condition, "quartiles": quartiles, "within": len(levels), "people": len(theirs)})
    return found


def _bars(values: Any, *, whole_numbers: bool = False) -> dict[str, Any] | None:
    """A histogram from zero. Its last bar also holds the slowest hundredth of RTs."""
    if not len(values):
        return None
    top = np.max(values) + 1 if whole_numbers else np.percentile(values, 99)
    step = math.ceil(top / BARS) if whole_numbers else 10 * math.ceil(top / BARS / 10)
    counts = np.bincount((np.minimum(values, top) // step).astype(int))
    return {"step": step, "counts": counts.tolist()}


def _ranking(stimuli: list[LabelledStimulus]) -> list[list[Any]]:
    """From the hardest: the least often right, and of those the slowest."""
    rows: list[list[Any]] = [[at, s.judgments, s.accuracy, s.rt_ms] for at, s in enumerate(stimuli) if s.judgments]
    return sorted(rows, key=lambda row: (1 if row[2] is None else row[2], -(row[3] or 0)))
