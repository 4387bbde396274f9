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
from training.engine.arms import ARMS
from training.engine.results import RunRecord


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

    comparisons = []
    for (dataset, model), arms in groups.items():
        for arm, baseline in _pairs(list(arms)):
            pairs = [(record, arms[baseline][seed]) for seed, record in arms[arm].items()]
            for metric in pairs[0][0].metrics:
                differences = [ours.metrics[metric] - theirs.metrics[metric] for ours, theirs in pairs]
                estimate = paired_estimate(
                    differences, 1 / pairs[0][0].test_images, against_shuffles=ARMS[baseline].rts == "shuffled"
                )
                comparisons.append(Comparison(dataset, model, arm, baseline, metric, *estimate))
    return comparisons


def _pairs(arms: list[str]) -> Iterator[tuple[str, str]]:
    for arm in arms:
        if arm != "control" and "control" in arms:
            yield arm, "control"
        if f"{arm}-shuffled" in arms:
            yield arm, f"{arm}-shuffled"


def paired_estimate(
    differences: Sequence[float], resolution: float, *, against_shuffles: bool
) -> tuple[float, float | None, float | None, float | None]:
    """The mean difference, its 95% t interval and two-sided p. One seed gives the mean alone."""
    count, mean = len(differences), statistics.fmean(differences)
    if count < 2:
        return mean, None, None, None
    # Scores move in steps of one test image, so a few seeds can agree exactly by chance. The
    # variance is taken to be at least that of rounding both scores to such steps.
    variance = max(statistics.variance(differences), resolution**2 / 6)
    # Each seed has a new shuffle, but all share the one real set of RTs, whose luck never averages
    # out. If RTs carry nothing it is one more shuffle, so it adds at most one seed's variance.
    error = math.sqrt(variance / count + (variance if against_shuffles else 0))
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
