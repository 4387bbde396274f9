"""Whole images, resized to a square and cropped in batches on the device."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from training.engine.device import Hardware
from training.engine.models.architecture import Architecture

MIN_CROP_AREA = 0.6
MAX_CROP_ASPECT = 4 / 3


def square_pixels(architecture: Architecture, file: Path | IO[bytes]) -> NDArray[np.uint8]:
    with Image.open(file) as image:
        return square_of(architecture, image)


def square_of(architecture: Architecture, image: Image.Image) -> NDArray[np.uint8]:
    side = architecture.image_size
    return np.asarray(image.convert("RGB").resize((side, side), architecture.resampling))[None]


class Pixels(Protocol):
    def stacked(self, rows: NDArray[np.int64]) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Squares:
    pixels: Pixels
    architecture: Architecture
    hardware: Hardware

    @cached_property
    def _mean_and_std(self) -> Tensor:
        scale = torch.tensor([self.architecture.mean, self.architecture.std], device=self.hardware.device)
        return 255 * scale.view(2, 1, -1, 1, 1)

    def batch(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        pixels = torch.from_numpy(self.pixels.stacked(rows.numpy())[:, 0])
        images = self.hardware.send(pixels).permute(0, 3, 1, 2).float()
        if draws is not None:
            side = self.architecture.crop_size
            crops = self.hardware.send(_crops(draws))
            grid = functional.affine_grid(crops, [len(rows), 3, side, side], align_corners=False)
            images = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
        mean, std = self._mean_and_std
        return images.sub_(mean).div_(std).contiguous(memory_format=torch.channels_last)


def _crops(draws: Tensor) -> Tensor:
    """Affine maps, batch × 2 × 3, to crops inside the image. No flips: a mirrored letter is another letter."""
    area, aspect, across, down = draws.T[:4]
    area = MIN_CROP_AREA + (1 - MIN_CROP_AREA) * area
    aspect = MAX_CROP_ASPECT ** (2 * aspect - 1)
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    crops = torch.zeros(len(draws), 2, 3)
    crops[:, 0, 0], crops[:, 0, 2] = width, (1 - width) * (2 * across - 1)
    crops[:, 1, 1], crops[:, 1, 2] = height, (1 - height) * (2 * down - 1)
    return crops
