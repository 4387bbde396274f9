"""The dropout arms."""

from collections.abc import Sequence

import torch
from torch import Tensor


def dropped(features: Tensor, rates: Sequence[float]) -> dict[float, Tensor]:
    """A copy for each rate. All share one draw, so that a head among others learns as it would alone."""
    if not any(rates):
        return {0.0: features}
    draws = torch.rand(features.shape, device=features.device)
    return {rate: features * (draws >= rate) / (1 - rate) if rate else features for rate in dict.fromkeys(rates)}
