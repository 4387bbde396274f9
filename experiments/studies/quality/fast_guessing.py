"""Answers that come sooner than anybody could see and decide.

With two limits and five stretches of 20 trials, this is rule (a) of THINGS-data (Hebart et al. 2023).
"""

from typing import Self

from pydantic import Field

from experiments.datasets.sections import Section
from experiments.studies.quality.base import Performance, Rule


class Limit(Section):
    under_ms: float = Field(gt=0)
    over_share: float = Field(ge=0, lt=1)


class FastGuessing(Rule):
    ladders = {"under_ms": (200, 300, 400, 600, 800, 1100)}

    limits: list[Limit] = Field([Limit(under_ms=300, over_share=0.25)], min_length=1)
    """A stretch of trials is too fast if it breaks all of these."""
    stretch: int | None = Field(None, ge=1)
    """Trials in a stretch; by default, the whole session."""
    stretches: int = Field(1, ge=1)
    """How many must be too fast. In a session with fewer, all."""

    def threshold(self, key: str) -> float:
        return self.limits[0].under_ms

    def with_threshold(self, key: str, value: float) -> Self:
        return self.model_copy(update={"limits": [self.limits[0].model_copy(update={key: value}), *self.limits[1:]]})

    def check(self, performance: Performance) -> str | None:
        # Catch trials are easy, and rightly quick.
        rts = [trial.rt_ms for trial in performance.trials if trial.rt_ms is not None and trial.role != "catch"]
        if not rts:
            return None
        size = min(self.stretch or len(rts), len(rts))
        stretches = [rts[start : start + size] for start in range(0, len(rts) - size + 1, size)]
        too_fast = sum(
            all(sum(rt < limit.under_ms for rt in stretch) > limit.over_share * size for limit in self.limits)
            for stretch in stretches
        )
        if too_fast < min(self.stretches, len(stretches)):
            return None
        broken = " and ".join(f"over {limit.over_share:.0%} under {limit.under_ms:g} ms" for limit in self.limits)
        return f"RTs were {broken}" + (f", in {too_fast} stretches of {size} trials" if self.stretch else "")
