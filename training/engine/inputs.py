"""Batches of model input: images from the cache, or features of a frozen backbone."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from training.engine.device import Hardware

MIN_CROP_AREA = 0.6
MAX_CROP_ASPECT = 4 / 3


class Inputs(Protocol):
    def batch(self, rows: Tensor, augment: torch.Generator | None = None) -> Tensor:
        """The inputs of these rows of the dataset, on the device."""


@dataclass(frozen=True)
class Features:
    values: Tensor

    def batch(self, rows: Tensor, augment: torch.Generator | None = None) -> Tensor:
        return self.values[rows]


class Images:
    def __init__(
        self,
        pixels: NDArray[np.uint8],
        mean: tuple[float, ...],
        std: tuple[float, ...],
        crop_size: int,
        hardware: Hardware,
    ) -> None:
        self._pixels = pixels
        self._crop_size = crop_size
        self._hardware = hardware
        self._mean = 255 * torch.tensor(mean, device=hardware.device).view(1, -1, 1, 1)
        self._std = 255 * torch.tensor(std, device=hardware.device).view(1, -1, 1, 1)

    def batch(self, rows: Tensor, augment: torch.Generator | None = None) -> Tensor:
        images = self._hardware.send(torch.from_numpy(self._pixels[rows.numpy()])).permute(0, 3, 1, 2).float()
        if augment is not None:
            crops = self._hardware.send(random_crops(len(rows), augment))
            grid = functional.affine_grid(crops, [len(rows), 3, self._crop_size, self._crop_size], align_corners=False)
            images = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
        return images.sub_(self._mean).div_(self._std).contiguous(memory_format=torch.channels_last)


def random_crops(count: int, generator: torch.Generator) -> Tensor:
    """Affine maps, count × 2 × 3, to crops inside the image. No flips: a mirrored letter is another letter."""
    area, aspect, across, down = torch.rand(4, count, generator=generator)
    area = MIN_CROP_AREA + (1 - MIN_CROP_AREA) * area
    aspect = MAX_CROP_ASPECT ** (2 * aspect - 1)
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    crops = torch.zeros(count, 2, 3)
    crops[:, 0, 0], crops[:, 0, 2] = width, (1 - width) * (2 * across - 1)
    crops[:, 1, 1], crops[:, 1, 2] = height, (1 - height) * (2 * down - 1)
    return crops
