"""Any timm model, without its classifier."""

from dataclasses import dataclass
from typing import Any

import timm
import torch
from torch import nn

from experiments.datasets.errors import InputError, suggestion


@dataclass(frozen=True)
class Architecture:
    name: str
    image_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    arguments: dict[str, Any]
    """For `timm.create_model`."""

    def build(self, pretrained: bool) -> nn.Module:
        try:
            return timm.create_model(self.name, pretrained=pretrained, **self.arguments)
        except Exception as error:  # the hub client's errors share no base
            if not pretrained:
                raise
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"train.models: cannot get the pretrained weights of {self.name!r}: {reason}") from error


def find_architecture(name: str, image_size: int | None, pretrained: bool) -> Architecture:
    """Check a model's name and size, without a download."""
    family, _, tag = name.partition(".")
    if not timm.is_model(family):
        known = timm.list_pretrained() if tag else timm.list_models()
        raise InputError(f"train.models: timm has no model {name!r}; {suggestion(name, known)}")
    try:
        weights = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        tags = timm.list_pretrained(f"{family}.*")
        raise InputError(f"train.models: timm has no weights {name!r}; {suggestion(name, tags)}") from None
    weights = weights or timm.models.PretrainedCfg()
    if pretrained and not weights.has_weights:
        raise InputError(f"train.models: {name!r} has no pretrained weights; choose another, or set pretrained = false")

    size = image_size or weights.input_size[-1]
    arguments: dict[str, Any] = {"num_classes": 0}
    if weights.fixed_input_size and size != weights.input_size[-1]:
        arguments["img_size"] = size
    return Architecture(name, size, tuple(weights.mean), tuple(weights.std), arguments)


@torch.no_grad()
def check_image_size(backbone: nn.Module, architecture: Architecture) -> None:
    size = architecture.image_size
    try:
        backbone.eval()(torch.zeros(1, 3, size, size, device=next(backbone.parameters()).device))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise InputError(f"train.image_size: {architecture.name!r} cannot take {size} pixels ({error})") from error
