"""Differences between arms, paired by seed. No torch."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

from experiments.datasets.files import atomically
from experiments.datasets.tables import write_table
from training.engine.results import RunRecord

Estimate = tuple[float, float | None, float | None, float | None]


class Comparison(NamedTuple):
    dataset: str
    model: str
    arm: str
    baseline: str
    metric: str
    difference: float
    low: float | None
    high: float | None
    p: float | None


def compare_arms(records: Sequence[RunRecord]) -> list[Comparison]:
    groups: dict[tuple[str, str], dict[str, dict[int, RunRecord]]] = defaultdict(lambda: defaultdict(dict))
    for record in records:
        groups[record.run.dataset, record.run.model][record.run.arm][record.run.seed] = record
    return [
        Comparison(dataset, model, arm, baseline, metric, *_estimate(arms, arm, baseline, metric))
        for (dataset, model), arms in groups.items()
        for arm, baseline in _pairs(list(arms))
        for metric in next(iter(arms[arm].values())).metrics
    ]


def _pairs(arms: list[str]) -> Iterator[tuple[str, str]]:
    for arm in arms:
        for baseline in ("control", f"{arm}-shuffled", f"{arm}-constant"):
            if baseline != arm and baseline in arms:
                yield arm, baseline


def _estimate(arms: dict[str, dict[int, RunRecord]], arm: str, baseline: str, metric: str) -> Estimate:
    def differences(one: str, other: str) -> list[float]:
        return [ours.metrics[metric] - arms[other][seed].metrics[metric] for seed, ours in arms[one].items()]

    shuffled, constant, between_shuffles = f"{arm}-shuffled", f"{arm}-constant", []
    if baseline != "control" and shuffled in arms:
        # The reference takes out what a seed's arms share. The constant arm is the steadier one.
        between_shuffles = differences(shuffled, constant if constant in arms else arm)
    resolution = 1 / next(iter(arms[arm].values())).counts[metric]
    return paired_estimate(differences(arm, baseline), resolution, between_shuffles)


def paired_estimate(differences: Sequence[float], resolution: float, shuffles: Sequence[float] = ()) -> Estimate:
    """The mean difference, its 95% t interval and two-sided p. One seed gives the mean alone.

    Where the question is about the RTs, `shuffles` are the shuffled arm's scores, less those of a reference arm.
    """
    count, mean = len(differences), statistics.fmean(differences)
    if count < 2:
        return mean, None, None, None

    def variance(values: Sequence[float]) -> float:
        # Scores move in steps of one test image or character, so a few seeds can agree exactly by chance.
        # The variance is taken to be at least that of rounding both scores to such steps.
        return max(statistics.variance(values), resolution**2 / 6)

    # Each seed has a new shuffle, but all share the one real set of RTs, whose luck never averages
    # out. If RTs carry nothing it is one more shuffle, so it adds at most the variance between those.
    error = math.sqrt(variance(differences) / count + (variance(shuffles) if shuffles else 0))
    margin = float(stdtrit(count - 1, 0.975)) * error
    return mean, mean - margin, mean + margin, float(2 * stdtr(count - 1, -abs(mean) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment for making several comparisons."""
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
        adjusted[position] = highest
    return adjusted


def write_comparisons(path: Path, records: Sequence[RunRecord]) -> None:
    with atomically(path) as scratch:
        write_table(scratch, Comparison._fields, compare_arms(records), simulated=records[0].simulated)
