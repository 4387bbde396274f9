"""What a frozen backbone made of each image."""

from dataclasses import dataclass

import torch
from torch import Tensor

from training.engine.device import Hardware
from training.engine.inputs.cache import ArrayCache


@dataclass(frozen=True)
class Features:
    values: ArrayCache
    hardware: Hardware

    def batch(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        """batch × positions × features."""
        return self.hardware.send(torch.from_numpy(self.values.stacked(rows.numpy())))
