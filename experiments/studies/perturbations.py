"""Ways to make a picture harder to see."""

from typing import Annotated, Literal, Self

import numpy as np
from PIL import Image, ImageFilter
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


def perturb(image: Image.Image, kind: str, level: float, seed: int) -> Image.Image:
    if kind == "blur":
        return image.filter(ImageFilter.GaussianBlur(level))
    pixels = np.asarray(image, dtype=np.float32) / 255
    if kind == "noise":
        # One value for all channels, so that grey pictures stay grey however they were saved.
        noise = np.random.default_rng(seed).standard_normal(pixels.shape[:2], dtype=np.float32)
        pixels = pixels + level * (noise if pixels.ndim == 2 else noise[..., None])
    else:
        pixels = 0.5 + level * (pixels - 0.5)
    return Image.fromarray((pixels.clip(0, 1) * 255).round().astype(np.uint8))
