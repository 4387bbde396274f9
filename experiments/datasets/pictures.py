"""A stored image as participants saw it. Models that answer a study's trials get the same pixels."""

import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter


def as_shown(file: Path, size: int, perturbation: str, level: float) -> Image.Image:
    """At most `size` pixels on a side. It always comes out the same, noise included."""
    with Image.open(file) as stored:
        image = stored.convert("L" if stored.mode in ("1", "L") else "RGB")
    image.thumbnail((size, size), Image.Resampling.LANCZOS)
    if not perturbation:
        return image
    return perturb(image, perturbation, level, random.Random(f"{file.name} {float(level)}").getrandbits(64))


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
