"""Ways to make a picture harder to see."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from experiments.datasets.sections import Section, require_distinct

MAX_LEVELS = {"blur": 100, "noise": 1, "contrast": 1}


class Perturbation(Section):
    kind: Literal["blur", "noise", "contrast"]
    levels: Annotated[list[float], Field(min_length=1, max_length=50), AfterValidator(require_distinct)]
    """Blur: SD in pixels. Noise: SD, with black 0 and white 1. Contrast: the share that is left."""

    @model_validator(mode="after")
    def _levels_in_range(self) -> Self:
        if not all(0 <= level <= MAX_LEVELS[self.kind] for level in self.levels):
            raise ValueError(f"levels of {self.kind} run from 0 to {MAX_LEVELS[self.kind]}")
        return self

    @property
    def ladder(self) -> list[float]:
        """From the easiest."""
        return sorted(self.levels, reverse=self.kind == "contrast")
