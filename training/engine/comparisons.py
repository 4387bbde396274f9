"""Differences between arms, paired by seed. No torch."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from training.engine.arms import ORIGINAL_ARM
from training.engine.results import Result

FINEST = 1e-4
"""The step of a score that counts nothing, such as a correlation."""
ByArm = dict[str, dict[int, Result]]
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


def compare_arms(results: Sequence[Result]) -> list[Comparison]:
    """Breakdowns by condition are not compared."""
    groups: dict[tuple[str, str], dict[str, ByArm]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    arms_of: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for result in results:
        if not result.score.condition:
            run = result.run
            groups[run.dataset, run.model][result.score.metric][run.arm][run.seed] = result
            arms_of[run.dataset, run.model][run.arm] = None
    return [
        Comparison(key[0], key[1], arm, baseline, metric, *_estimate(arms, arm, baseline))
        for key, by_metric in groups.items()
        for arm, baseline in _pairs(list(arms_of[key]))
        for metric, arms in by_metric.items()
        if arm in arms and arms[arm].keys() == arms.get(baseline, {}).keys()
    ]


def _pairs(arms: list[str]) -> Iterator[tuple[str, str]]:
    for arm in arms:
        without = (arm.removesuffix("-rt"), f"{arm}-no-triplets")
        for baseline in ("control", ORIGINAL_ARM, f"{arm}-shuffled", f"{arm}-constant", *without):
            if arm not in (baseline, ORIGINAL_ARM) and baseline in arms:
                yield arm, baseline


def is_about_rts(arm: str, baseline: str) -> bool:
    return baseline in (f"{arm}-shuffled", f"{arm}-constant", arm.removesuffix("-rt"))


def _estimate(arms: ByArm, arm: str, baseline: str) -> Estimate:
    def differences(one: str, other: str) -> list[float]:
        seeds = [seed for seed in arms[one] if seed in arms[other]]
        return [arms[one][seed].score.value - arms[other][seed].score.value for seed in seeds]

    shuffled, between_shuffles = f"{arm}-shuffled", []
    if is_about_rts(arm, baseline) and shuffled in arms:
        # The reference takes out what a seed's arms share. An arm without real RTs is the steadier one.
        steadiest = next(name for name in (f"{arm}-constant", arm.removesuffix("-rt"), arm) if name in arms)
        between_shuffles = differences(shuffled, steadiest)
    ours, theirs = ([result.score for result in arms[name].values()] for name in (arm, baseline))
    of_parts = _itemwise([score.parts for score in ours], [score.parts for score in theirs])
    of_people = _itemwise([score.people for score in ours], [score.people for score in theirs])
    count = next(iter(arms[arm].values())).items if of_parts is None else len(of_parts)
    is_counted = of_parts is None or np.isin(ours[0].parts, (0, 1)).all()  # type: ignore[arg-type]
    resolution = 1 / count if count and is_counted else FINEST
    return paired_estimate(differences(arm, baseline), resolution, between_shuffles, of_parts, of_people)


def _itemwise(ours: list[NDArray[Any] | None], theirs: list[NDArray[Any] | None]) -> NDArray[Any] | None:
    """The difference on each item, averaged over seeds. None unless all have the same two or more."""
    sizes = {0 if parts is None else len(parts) for parts in (*ours, *theirs)}
    return np.mean(np.array(ours) - np.array(theirs), axis=0) if len(sizes) == 1 and sizes.pop() > 1 else None


def paired_estimate(
    differences: Sequence[float],
    resolution: float,
    shuffles: Sequence[float] = (),
    of_parts: NDArray[Any] | None = None,
    of_people: NDArray[Any] | None = None,
) -> Estimate:
    """The mean difference, its 95% t interval and two-sided p. One seed gives the mean alone.

    Where the question is about the RTs, `shuffles` are the shuffled arm's scores, less those of a reference arm.
    `of_parts` are the differences on each test item, averaged over seeds, and `of_people` on each participant.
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
    of_seeds = variance(differences) / count + (variance(shuffles) if shuffles[1:] else 0)
    # On a frozen backbone seeds hardly differ, and alone they would make any difference look certain.
    samples = [(float(of.var(ddof=1)) / len(of), len(of)) for of in (of_parts, of_people) if of is not None]
    sources = [(of_seeds, count), *samples]
    total = sum(share for share, _ in sources)
    freedom = total**2 / sum(share**2 / (size - 1) for share, size in sources)  # Satterthwaite
    error = math.sqrt(total)
    margin = float(stdtrit(freedom, 0.975)) * error
    return mean, mean - margin, mean + margin, float(2 * stdtr(freedom, -abs(mean) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment for making several comparisons."""
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
        adjusted[position] = highest
    return adjusted
