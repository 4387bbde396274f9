"""Replacing a study's next trials with those that its RT labels need most."""

import random
from collections import defaultdict
from collections.abc import Hashable

from experiments.datasets.timed_trials import TimedTrials
from experiments.studies import pool
from experiments.studies.models import PoolTrial, Study
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Trial


def next_stimuli(study: Study, timed: TimedTrials, rows: dict[int, Trial]) -> dict[int, Trial]:
    """Each new trial has the right answer and the level of the one that it replaces, so sessions stay balanced."""
    from experiments.studies.adaptive.rt_labels import Doubts, Offers  # scipy would add 40 MB to an idle worker

    task, rng = study.task, random.Random(f"{study.seed} {study.revision}")
    if not rows:
        return {}
    doubts = Doubts(timed, len(study.catalogue.stimuli))
    for row in PoolTrial.objects.filter(holder__in=pool.active_sessions(study)).values_list("trial", flat=True):
        doubts.expect(Trial(*row).judged)
    chosen: dict[int, Trial] = {}
    waiting = list(rows.items())
    # A round serves whole sessions, so that none meets a stimulus twice. Most of it is left, so there is a choice.
    from_one_round = task.trials_per_participant * max(
        1, len(study.catalogue.stimuli) // task.trials_per_participant // 10
    )
    for start in range(0, len(waiting), from_one_round):
        alike: dict[Hashable, list[Trial]] = defaultdict(list)
        for trial in task.plan_round(study.catalogue, rng):
            alike[_answer_of(task, trial)].append(trial)
        offers = {answer: Offers(doubts, [trial.judged for trial in trials]) for answer, trials in alike.items()}
        for pk, old in waiting[start : start + from_one_round]:
            if (answer := _answer_of(task, old)) in offers and (at := offers[answer].take()) is not None:
                chosen[pk] = alike[answer][at]._replace(perturbation=old.perturbation, level=old.level)
    return chosen


def _answer_of(task: Task, trial: Trial) -> str:
    return trial.expected if task.choices(trial) else ""
