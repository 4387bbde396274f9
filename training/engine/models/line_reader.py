"""The recurrent half of a CRNN (Shi, Bai and Yao 2017), on any backbone that has timm's `forward_intermediates`.

This file needs only torch, numpy and Pillow, since a copy goes with every run's weights.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

HEIGHT = 64
WIDTH_STEP = 32
FINEST_STRIDE = 8
MAPS = 3
WIDTH = 256
DROPOUT = 0.2


def line_pixels(image: Image.Image) -> NDArray[np.uint8]:
    """Grey, 64 pixels high, and in the image's own proportions."""
    width = max(1, round(image.width * HEIGHT / image.height))
    return np.asarray(image.convert("L").resize((width, HEIGHT), Image.Resampling.BICUBIC))


def standardised(pixels: NDArray[np.uint8]) -> Tensor:
    """Paper is 0 and ink has one strength, whatever the scan. More paper fills the width to a multiple of 32."""
    line = torch.from_numpy((pixels - np.median(pixels)) / max(1.0, pixels.std())).float()
    return functional.pad(line, (0, -line.shape[1] % WIDTH_STEP))


def columns(backbone: Any, lines: Tensor, frame_width: int) -> Tensor:
    """From batch × 64 × width to batch × frames × features.

    Deep maps are too coarse to tell letters apart, so up to three depths are joined at the frames' rate.
    """
    images = lines[:, None].expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
    maps = backbone.forward_intermediates(images, intermediates_only=True)
    maps = [found for found in maps if found.shape[3] * FINEST_STRIDE <= lines.shape[2]] or maps[-1:]
    joined = []
    for found in maps[:: -max(1, len(maps) // MAPS)][:MAPS]:
        # The strongest answer at any height, since handwriting wanders up and down.
        row = functional.interpolate(found.amax(2).float(), lines.shape[2] // frame_width, mode="linear").mT
        joined.append(functional.layer_norm(row, row.shape[-1:]))
    return torch.cat(joined, -1)


class LineReader(nn.Module):
    def __init__(self, features: int, symbols: int) -> None:
        """`symbols` counts the blank, which is symbol 0."""
        super().__init__()
        self.project = nn.Linear(features, WIDTH)
        self.context = nn.LSTM(WIDTH, WIDTH // 2, 2, batch_first=True, bidirectional=True, dropout=DROPOUT)
        self.drop = nn.Dropout(DROPOUT)
        self.symbols = nn.Linear(WIDTH, symbols)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            frames = self.drop(self.project(features.float()))
            # The path around the LSTM gets CTC past its first plateau of blanks.
            return self.symbols(self.drop(frames + self.context(frames)[0]))
