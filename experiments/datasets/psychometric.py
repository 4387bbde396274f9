"""Accuracy against the level of a perturbation, and the threshold on that curve."""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from experiments.datasets.batches import Batch

MIN_LEVELS = 3
LAPSE_RATES = np.linspace(0, 0.1, 6)
GRID_STEPS = 300
# Half of chi-squared at 95%, for one degree of freedom.
INTERVAL_DROP = 1.92


class Curve(BaseModel):
    condition: str
    perturbation: str
    levels: list[float]
    trials: list[int]
    accuracy: list[float]
    chance: float
    threshold: float | None = None
    """The level halfway between chance and the best accuracy. None unless the levels tested pin it down."""
    threshold_low: float | None = None
    threshold_high: float | None = None
    width: float | None = None
    lapse_rate: float | None = None


class Curves:
    def __init__(self) -> None:
        # Trials, and the sums of their scores and chance rates.
        self._cells: dict[tuple[str, str], dict[float, list[float]]] = defaultdict(
            lambda: defaultdict(lambda: [0, 0, 0])
        )

    def add(self, batch: Batch) -> None:
        columns = (batch[field] for field in ("condition", "perturbation", "level", "correct", "chance"))
        for (condition, perturbation, level, correct, chance), count in Counter(zip(*columns, strict=True)).items():
            if level is not None and correct is not None:
                cell = self._cells[condition, perturbation][level]
                cell[:] = cell[0] + count, cell[1] + count * correct, cell[2] + count * chance

    def fitted(self) -> list[Curve]:
        curves = []
        for (condition, perturbation), cells in sorted(self._cells.items()):
            levels = np.array(sorted(cells))
            trials, correct, chances = np.array([cells[level] for level in levels]).T
            chance = chances.sum() / trials.sum()
            curve = Curve(
                condition=condition,
                perturbation=perturbation,
                levels=levels.tolist(),
                trials=trials.astype(int).tolist(),
                accuracy=(correct / trials).round(4).tolist(),
                chance=round(chance, 4),
            )
            curves.append(curve.model_copy(update=_fit(levels, trials, correct, chance)))
        return curves


def _fit(
    levels: NDArray[np.float64], trials: NDArray[np.float64], correct: NDArray[np.float64], chance: float
) -> dict[str, float]:
    """P = chance + (1 − chance − lapse) · logistic((level − threshold) / width), by likelihood on a grid.

    A negative width means that accuracy falls. A grid has no starting point to go wrong, and gives the interval too.
    """
    if len(levels) < MIN_LEVELS:
        return {}
    span = levels[-1] - levels[0]
    thresholds = np.linspace(levels[0] - span / 4, levels[-1] + span / 4, GRID_STEPS)
    widths = span * np.outer([-1, 1], np.geomspace(0.01, 2, 40)).ravel()
    likelihood = np.zeros((len(thresholds), len(widths), len(LAPSE_RATES)))
    for level, count, right in zip(levels, trials, correct, strict=True):
        seen = 0.5 + 0.5 * np.tanh((level - thresholds[:, None]) / widths / 2)
        p = (chance + (1 - chance - LAPSE_RATES) * seen[..., None]).clip(1e-9, 1 - 1e-9)
        likelihood += right * np.log(p) + (count - right) * np.log1p(-p)

    threshold, width, lapse = np.unravel_index(likelihood.argmax(), likelihood.shape)
    low, high = np.flatnonzero(likelihood.max(axis=(1, 2)) >= likelihood.max() - INTERVAL_DROP)[[0, -1]]
    if low == 0 or high == GRID_STEPS - 1 or not levels[0] <= thresholds[threshold] <= levels[-1]:
        return {}
    found = {
        "threshold": thresholds[threshold],
        "threshold_low": (thresholds[low - 1] + thresholds[low]) / 2,
        "threshold_high": (thresholds[high] + thresholds[high + 1]) / 2,
        "width": widths[width],
        "lapse_rate": LAPSE_RATES[lapse],
    }
    return {name: float(f"{value:.4g}") for name, value in found.items()}
