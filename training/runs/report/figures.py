"""The paper's Figures 4 and 5, and the scales of all plots. Places run from 0 to 100."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from training.engine.config import SOURCE
from training.runs.report.findings import Finding

LOSS_CAPTION = "The task's loss on the validation split, without any penalty: mean over seeds."
GAIN_CAPTION = "Change in accuracy after transfer, in percent of control's, with 95% intervals paired by seed."
# Okabe and Ito's colours, which stay distinct under colour blindness. Further arms get dashes.
COLOURS = ["545E6E", "0072B2", "E69F00", "009E73", "CC79A7", "56B4E9", "D55E00"]
CLASS_COLOURS = [*COLOURS, "7A4FC4", "8C6D31", "B5BD22"]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    @classmethod
    def over(cls, values: Iterable[float], finest: float = 1e-3) -> "Scale":
        listed = list(values)
        rough = max((max(listed) - min(listed)) / 4, finest)
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(min(listed) / step)
        return cls(step * first, step * max(math.ceil(max(listed) / step), first + 1), step)

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[tuple[str, float]]:
        values = (self.step * n for n in range(round(self.low / self.step), round(self.high / self.step) + 1))
        return [(f"{value:g}", self.place(value)) for value in values]


class Curve(NamedTuple):
    model: str
    arm: str
    colour: str
    dashed: bool
    points: list[tuple[float, float]]
    """Epoch and loss."""


def loss_curves(findings: Sequence[Finding]) -> dict[str, list[Curve]]:
    """By model."""
    return {
        finding.model: [
            Curve(
                finding.model,
                arm,
                COLOURS[at % len(COLOURS)],
                at >= len(COLOURS),
                [
                    (of_epoch[0][0], statistics.fmean(loss for _, loss in of_epoch))
                    for of_epoch in zip(*(record.validation_losses for record in records), strict=True)
                ],
            )
            for at, (arm, records) in enumerate(finding.arms.items())
        ]
        for finding in findings
        if finding.dataset == SOURCE
    }
