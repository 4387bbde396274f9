"""The settings that each arm tries. Every arm gets as many tries as the arm with the largest grid. No torch."""

import math
from collections.abc import Sequence
from itertools import islice, product

from pydantic import BaseModel

from training.engine.arms import ARMS, Arm
from training.engine.config import TrainSection
from training.engine.defaults import STRENGTHS, Defaults

WIDEST_RATE_FACTOR = 4


class Settings(BaseModel, frozen=True):
    learning_rate: float
    weight_decay: float
    psi_lambda: float | None = None
    psi_c: float | None = None
    dropout: float | None = None
    strength: float | None = None


def candidates(
    arms: Sequence[str], train: TrainSection, rates: Sequence[float], defaults: Defaults
) -> dict[str, list[Settings]]:
    grids = {arm: _grid(ARMS[arm], train, rates, defaults) for arm in arms}
    budget = max(map(len, grids.values()))
    return {arm: _filled(grid, budget) for arm, grid in grids.items()}


def _grid(arm: Arm, train: TrainSection, rates: Sequence[float], defaults: Defaults) -> list[Settings]:
    if arm.method == "original":
        return [Settings(learning_rate=0, weight_decay=0)]
    values: dict[str, Sequence[float]] = {
        "learning_rate": rates,
        "weight_decay": train.weight_decay or [defaults.weight_decay],
    }
    if arm.method in STRENGTHS:
        values["strength"] = train.alignment.strength or STRENGTHS[arm.method]
    if arm.form:
        values["psi_lambda"] = train.psi_lambda or [defaults.psi_lambda]
    if arm.rts != "none" and not arm.method:
        values["psi_c"] = train.psi_c
    if arm.dropout:
        values["dropout"] = train.dropout
    return [Settings(**dict(zip(values, point, strict=True))) for point in product(*values.values())]


def _filled(grid: list[Settings], budget: int) -> list[Settings]:
    """An arm with fewer settings of its own spends the rest on learning rates, ever further from those given."""
    step = min(2.0, WIDEST_RATE_FACTOR ** (1 / max(1, math.ceil(budget / len(grid)) // 2)))
    found = dict.fromkeys(grid)
    distance = 0
    while len(found) < budget:
        distance += 1
        for factor, settings in product((step**distance, step**-distance), grid):
            found[settings.model_copy(update={"learning_rate": float(f"{settings.learning_rate * factor:.3g}")})] = None
    return list(islice(found, budget))
