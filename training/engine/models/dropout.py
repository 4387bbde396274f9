"""The dropout arms."""

import torch
from torch import Tensor


def dropped(features: Tensor, rates: Tensor | None) -> Tensor:
    """Gains a first axis, with a copy for each rate. All copies share one draw, so a head learns as it would alone."""
    if rates is None:
        return features[None]
    rates = rates.view(-1, *[1] * features.ndim)
    return features * (torch.rand(features.shape, device=features.device) >= rates) / (1 - rates)
