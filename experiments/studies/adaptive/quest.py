"""QUEST+ over a ladder of levels, which runs from the easiest to the hardest. No database.

The chance of a right answer is logistic in the place on the ladder, so levels may be spaced evenly or by ratios. The
threshold is where it is halfway between guessing and the person's best. The slope and the lapse rate are unknown too.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# As shares of the ladder, which a threshold may overshoot.
THRESHOLDS = np.linspace(-0.15, 1.15, 79)
WIDTHS = np.geomspace(0.025, 0.3, 7)
LAPSE_RATES = np.array([0.005, 0.02, 0.06])
# Of the way from guessing to the best. Outside this, people are bored or lost.
COMFORTABLE = (0.2, 0.85)

Floats = NDArray[np.float64]


class Threshold(NamedTuple):
    level: float
    low: float | None
    high: float | None
    """Of the 95% credible interval. None where it reaches past the levels."""


@lru_cache(maxsize=32)
def _curves(steps: int, chance: float) -> tuple[Floats, Floats]:
    """steps × thresholds × (widths and lapse rates): how well it is seen, and the chance of a right answer."""
    seen = 0.5 - 0.5 * np.tanh((np.linspace(0, 1, steps)[:, None] - THRESHOLDS)[..., None] / WIDTHS / 2)
    right = chance + (1 - chance - LAPSE_RATES) * seen[..., None]
    return seen.repeat(len(LAPSE_RATES), axis=2), right.reshape(steps, len(THRESHOLDS), -1)


class Quest:
    def __init__(self, ladder: Sequence[float], chance: float, answers: Iterable[tuple[float, float]]) -> None:
        """Each answer is its level, and 1 if it was right."""
        self._ladder = list(ladder)
        self._seen, self._right = _curves(len(ladder), chance)
        counts = np.zeros((2, len(ladder)))
        for level, score in answers:
            counts[int(score), self._ladder.index(level)] += 1
        logs = np.tensordot(counts, np.log([1 - self._right, self._right]), 2)
        self._belief = np.exp(logs - logs.max())
        self._belief /= self._belief.sum()

    def next_level(self) -> float:
        """Of the comfortable levels, the one that is expected to leave the threshold least uncertain."""
        right = (self._right * self._belief).sum(axis=2)
        entropy = np.zeros(len(right))
        for joint in (right.clip(1e-300), (self._belief.sum(axis=1) - right).clip(1e-300)):
            entropy -= (joint * np.log(joint / joint.sum(axis=1, keepdims=True))).sum(axis=1)
        seen = np.tensordot(self._seen, self._belief, 2)
        discomfort = np.abs(seen - seen.clip(*COMFORTABLE))
        return self._ladder[np.lexsort((entropy, discomfort))[0]]

    def threshold(self) -> Threshold | None:
        """The posterior's median. None if that is past the levels."""
        weights = self._belief.sum(axis=1)
        places = np.interp([0.5, 0.025, 0.975], weights.cumsum() - weights / 2, THRESHOLDS)
        rungs = np.linspace(0, 1, len(self._ladder))
        level, *ends = (float(f"{np.interp(at, rungs, self._ladder):.4g}") if 0 <= at <= 1 else None for at in places)
        low, high = ends if self._ladder[0] < self._ladder[-1] else ends[::-1]
        return None if level is None else Threshold(level, low, high)
