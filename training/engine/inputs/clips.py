"""Short clips from a folder or zip that has a folder for each sequence of frames."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, arange

from experiments.datasets.errors import InputError
from experiments.datasets.images import SourceImage
from training.engine.inputs.squares import Squares, square_pixels
from training.engine.models.architecture import Architecture


def frame_pixels(architecture: Architecture, frame: SourceImage) -> NDArray[np.uint8]:
    try:
        return square_pixels(architecture, io.BytesIO(frame.read()))
    except Exception as error:  # Pillow and zipfile raise a dozen kinds
        raise InputError(f"train.prednet.frames: cannot read {frame.path!r}; repair or remove it") from error


@dataclass(frozen=True)
class Clips:
    frames: Squares
    length: int

    def batch(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        """A clip's row is that of its first frame."""
        return self.frames.batch((rows[:, None] + arange(self.length)).flatten()).unflatten(0, (len(rows), -1))
