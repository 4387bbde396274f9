"""The linear classifier on top of a backbone."""

import torch
from torch import Tensor, nn

INITIAL_SD = 0.01
FEATURE_LENGTH = 16


class Head(nn.Module):
    """Centres the features and scales them to a fixed length, so that one learning rate suits all backbones."""

    centre: Tensor
    scale: Tensor

    def __init__(self, sample_features: Tensor, classes: int, generator: torch.Generator, *, standardise: bool) -> None:
        super().__init__()
        width = sample_features.shape[1]
        centre = sample_features.mean(dim=0)
        typical_length = (sample_features - centre).square().sum(dim=1).mean().sqrt()
        self.register_buffer("centre", centre if standardise else torch.zeros_like(centre))
        self.register_buffer(
            "scale", FEATURE_LENGTH / typical_length.clamp(min=1e-6) if standardise else torch.tensor(1.0)
        )
        self.weight = nn.Parameter(INITIAL_SD * torch.randn(classes, width, generator=generator))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, features: Tensor) -> Tensor:
        # In bf16, close logits would tie.
        with torch.autocast(features.device.type, enabled=False):
            return nn.functional.linear((features.float() - self.centre) * self.scale, self.weight, self.bias)

    @torch.no_grad()
    def as_linear(self) -> dict[str, Tensor]:
        """The state of an `nn.Linear` that computes the same from raw features."""
        weight = self.weight * self.scale
        return {"weight": weight, "bias": self.bias - weight @ self.centre}
