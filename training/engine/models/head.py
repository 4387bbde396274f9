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


def logits_of(heads: Sequence[Head], features: Tensor, dropouts: Tensor | None) -> Tensor:
    """heads × batch × classes, in one product. The heads share their centre and scale."""
    # In bf16, close logits would tie.
    with torch.autocast(features.device.type, enabled=False):
        scaled = dropped((features.float() - heads[0].centre) * heads[0].scale, dropouts).expand(len(heads), -1, -1)
        weights, biases = torch.stack([head.weight for head in heads]), torch.stack([head.bias for head in heads])
        return torch.baddbmm(biases[:, :, None], weights, scaled.mT).mT
