"""Laying out an adaptive study's embedding and its accuracy, for templates/dashboard/parts/steering.html."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fechner.dashboard import charts

WIDTH, HEIGHT = 100, 62
PICTURES_APART = 7


def accuracy_so_far(history: Sequence[Sequence[float]], chance: float) -> dict[str, Any]:
    if not history:
        return {}
    answers, accuracy, held_out = history[-1]
    margin = 196 * math.sqrt(accuracy * (1 - accuracy) / held_out)
    return {
        "latest": {"percent": 100 * accuracy, "margin": margin, "answers": answers, "held_out": held_out},
        "chart": charts.lines({"held out": [point[:2] for point in history]}, "Answers", "Share matched", (chance, 1)),
    }


def laid_out(points: Sequence[Sequence[float]]) -> dict[str, Any]:
    """Both axes have one scale. Each stimulus is a dot, and a picture too where there is room."""
    if not points:
        return {}
    flat = np.array(points) - np.min(points, axis=0)
    flat /= (flat.max(axis=0) / (WIDTH, HEIGHT)).max().clip(1e-9)
    dots = (flat + ((WIDTH, HEIGHT) - flat.max(axis=0)) / 2).round(1).tolist()
    pictures: list[tuple[int, float, float]] = []
    for position, (x, y) in enumerate(dots):
        if all(max(abs(x - other[1]), abs(y - other[2])) >= PICTURES_APART for other in pictures):
            pictures.append((position, x, y))
    return {"dots": dots, "pictures": pictures, "height": HEIGHT + 10}
