"""Lines of text in their own proportions, warped in batches on the device."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from experiments.datasets.errors import InputError
from training.engine.device import Hardware
from training.engine.inputs.cache import ArrayCache
from training.engine.models.line_reader import HEIGHT, WIDTH_STEP, line_pixels, standardised

MAX_ASPECT = 100
MAX_SQUEEZE, MAX_SLANT, MAX_ZOOM, MAX_LIFT, MAX_TILT = 0.16, 0.35, 0.2, 0.15, 0.15
WOBBLE_PIXELS, WOBBLE_ROWS, WOBBLE_SPACING = 2.5, 4, 24


def line_columns(named_file: tuple[str, Path]) -> NDArray[np.uint8]:
    """Width comes first, since that is where lines differ."""
    with Image.open(named_file[1]) as image:
        if image.width > MAX_ASPECT * image.height:
            raise InputError(f"{named_file[0]!r} is over {MAX_ASPECT} times as wide as high; cut it into shorter lines")
        return line_pixels(image).T


@dataclass(frozen=True)
class Lines:
    pixels: ArrayCache
    hardware: Hardware

    @property
    def widths(self) -> Tensor:
        return torch.from_numpy(self.pixels.lengths + -self.pixels.lengths % WIDTH_STEP)

    def batch(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        padded = pad_sequence([standardised(self.pixels[row].T).T for row in rows.tolist()], batch_first=True)
        lines = self.hardware.send(padded).mT
        return lines if draws is None else self._warped(lines[:, None], draws)[:, 0]

    def _warped(self, lines: Tensor, draws: Tensor) -> Tensor:
        """As another hand might have written them. Lines are never stretched, which would cut off letters."""
        count, width = len(lines), lines.shape[-1]
        slant, zoom, lift, tilt = 2 * draws.T[:4] - 1
        squeeze = MAX_SQUEEZE * draws[:, 4]
        across = torch.stack([1 + squeeze, MAX_SLANT * slant * HEIGHT / width, squeeze], 1)
        down = torch.stack([MAX_TILT * tilt, 1 + MAX_ZOOM * zoom, MAX_LIFT * lift], 1)
        maps = self.hardware.send(torch.stack([across, down], 1))
        grid = functional.affine_grid(maps, [count, 1, HEIGHT, width], align_corners=False)

        shape = (2, WOBBLE_ROWS, width // WOBBLE_SPACING)
        wobbles = np.stack([np.random.default_rng(int(2**24 * draw)).uniform(-1, 1, shape) for draw in draws[:, 5]])
        wobbles *= 2 * WOBBLE_PIXELS / np.array([width, HEIGHT]).reshape(2, 1, 1)
        shifts = self.hardware.send(torch.from_numpy(wobbles).float())
        grid += functional.interpolate(shifts, (HEIGHT, width), mode="bilinear").permute(0, 2, 3, 1)
        return functional.grid_sample(lines, grid, align_corners=False)
