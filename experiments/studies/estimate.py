"""What a design will take, and a trial of it, before any study is made."""

import math
import random
from typing import NamedTuple

from experiments.studies.budget import rewards_within
from experiments.studies.opening import Draft
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Screen, Trial

# Uittenhove et al. (2023) advise recruiting a fifth more.
REPLACEMENTS = 0.2
READING_MINUTES = 2
BREAK_MINUTES = 0.25
# Prolific's, for academic accounts. With an API token, it is asked for the real cost.
FEE = 1 / 3
LEAST_HOURLY = {"GBP": 6, "USD": 8}
ADVISED_HOURLY = {"GBP": 9, "USD": 12}


def with_replacements(people: int) -> int:
    return math.ceil(people * (1 + REPLACEMENTS))


def cost_of(people: int, reward: float) -> float:
    """With their replacements, and the fee."""
    return with_replacements(people) * reward * (1 + FEE)


class Estimate(NamedTuple):
    trials: int
    """Scored ones, in the whole study."""
    people: int
    minutes: float
    reward: float
    """The advised one, if the design has none."""
    is_advised: bool
    affordable: int | None
    """How many people the budget can pay, if that is not all of them."""

    @property
    def hourly(self) -> float:
        return 60 * self.reward / self.minutes

    @property
    def with_replacements(self) -> int:
        return with_replacements(self.people)

    @property
    def cost(self) -> float:
        return cost_of(self.people, self.reward)


def minutes_of(task: Task) -> float:
    """For the slowest condition, at the task's typical RT."""

    def minutes(design: Task) -> float:
        trials = design.trials_per_participant + design.catch_count + design.repeat_count + design.practice_trials
        rt_ms = min(design.expected_rt_ms, design.deadline_ms or math.inf)
        breaks = (design.trials_per_participant - 1) // design.block_size
        return READING_MINUTES + breaks * BREAK_MINUTES + trials * (design.gap_ms + design.fixation_ms + rt_ms) / 60_000

    return max(map(minutes, task.by_condition.values()))


def one_round(draft: Draft) -> list[Trial]:
    return draft.listed or draft.task.plan_round(draft.catalogue, random.Random(draft.seed))


def estimate(task: Task, trials_in_a_round: int, currency: str) -> Estimate:
    of_condition, conditions = trials_in_a_round * task.judgments_per_stimulus, len(task.by_condition)
    people, minutes = conditions * math.ceil(of_condition / task.trials_per_participant), minutes_of(task)
    advised = math.ceil(100 * ADVISED_HOURLY.get(currency, 0) * minutes / 60) / 100
    affordable = rewards_within(task.budget, task.reward) if task.budget else people
    short = affordable if affordable < people else None
    return Estimate(conditions * of_condition, people, minutes, task.reward or advised, not task.reward, short)


def sample_screen(draft: Draft, trials: list[Trial], number: int) -> tuple[Task, Trial, Screen]:
    """Successive numbers go through the conditions and levels."""
    designs = list(draft.task.by_condition.values())
    task, trial = designs[number % len(designs)], trials[number % len(trials)]
    levels = [(perturbation.kind, level) for perturbation in task.perturbations for level in perturbation.levels]
    if levels and not trial.perturbation:
        kind, level = levels[number // len(designs) % len(levels)]
        trial = trial._replace(perturbation=kind, level=level)
    return task, trial, task.screen(trial, task.pictures(trial, draft.catalogue), task.words)
