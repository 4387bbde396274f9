"""An invented alphabet, drawn as if by several hands. It gives the demo study images that need no licence."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

SIZE_PX = 128
OVERSAMPLING = 3
POINTS_PER_STROKE = 40


def draw_alphabet(folder: Path, letters: int, drawings: int, seed: int) -> None:
    """Write `glyph-NN/MM.png`: each letter is a few cubic curves, and each drawing bends them a little."""
    rng = np.random.default_rng(seed)
    for letter in range(1, letters + 1):
        strokes = rng.uniform(-1, 1, (rng.integers(2, 4), 4, 2))
        (folder / f"glyph-{letter:02}").mkdir(parents=True)
        for drawing in range(1, drawings + 1):
            _handwritten(strokes, rng).save(folder / f"glyph-{letter:02}" / f"{drawing:02}.png")


def _handwritten(strokes: NDArray[np.float64], rng: np.random.Generator) -> Image.Image:
    slant = np.eye(2) + rng.normal(0, 0.1, (2, 2))
    controls = (strokes + rng.normal(0, 0.08, strokes.shape)) @ slant
    t = np.linspace(0, 1, POINTS_PER_STROKE)[:, None]
    curves = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ controls
    low, high = curves.min(axis=(0, 1)), curves.max(axis=(0, 1))
    side = SIZE_PX * OVERSAMPLING
    curves = side * (0.5 + rng.uniform(0.62, 0.76) * (curves - (low + high) / 2) / (high - low).max())

    image = Image.new("L", (side, side), "white")
    pen = ImageDraw.Draw(image)
    width = int(OVERSAMPLING * rng.uniform(3.5, 5.5))
    for curve in curves:
        pen.line(curve.ravel().tolist(), "black", width, joint="curve")
        for tip in (curve[0], curve[-1]):
            pen.circle(tip.tolist(), width / 2, "black")
    return image.reduce(OVERSAMPLING)
