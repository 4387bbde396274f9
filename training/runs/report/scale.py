"""The axes and colours of all plots, in the report and the dashboard. Places run from 0 to 100."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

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
        first, last = math.ceil(self.low / self.step - 1e-6), math.floor(self.high / self.step + 1e-6)
        values = (self.step * n for n in range(first, last + 1))
        return [(f"{value:g}", self.place(value)) for value in values]
