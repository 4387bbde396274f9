"""The linear classifier on top of a backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from training.engine.models.dropout import dropped

INITIAL_SD = 0.01
FEATURE_LENGTH = 16


class Head(nn.Module):
    """Centres the features and scales them to a fixed length, so that one learning rate suits all backbones."""

    centre: Tensor
    scale: Tensor

    def __init__(self, sample_features: Tensor, classes: int, *, standardise: bool) -> None:
        super().__init__()
        width = sample_features.shape[1]
        centre = sample_features.mean(dim=0)
        typical_length = (sample_features - centre).square().sum(dim=1).mean().sqrt()
        self.register_buffer("centre", centre if standardise else torch.zeros_like(centre))
        self.register_buffer(
            "scale", FEATURE_LENGTH / typical_length.clamp(min=1e-6) if standardise else torch.tensor(1.0)
        )
        self.weight = nn.Parameter(INITIAL_SD * torch.randn(classes, width))
        self.bias = nn.Parameter(torch.zeros(classes))

    @torch.no_grad()
    def as_linear(self) -> dict[str, Tensor]:
        """The state of an `nn.Linear` that computes the same from raw features."""
        weight = self.weight * self.scale
        return {"weight": weight, "bias": self.bias - weight @ self.centre}


def logits_of(heads: Sequence[Head], features: Tensor, dropouts: Sequence[float]) -> Tensor:
    """heads × batch × classes, in one product for each rate of dropout. The heads share their centre and scale."""
    logits: dict[Head, Tensor] = {}
    # In bf16, close logits would tie.
    with torch.autocast(features.device.type, enabled=False):
        for rate, scaled in dropped((features.float() - heads[0].centre) * heads[0].scale, dropouts).items():
            alike = [head for head, its_rate in zip(heads, dropouts, strict=True) if its_rate == rate]
            weights, biases = torch.cat([head.weight for head in alike]), torch.cat([head.bias for head in alike])
            logits |= zip(alike, nn.functional.linear(scaled, weights, biases).chunk(len(alike), 1), strict=True)
    return torch.stack([logits[head] for head in heads])
