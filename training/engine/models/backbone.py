"""Any timm model, without its classifier."""

from dataclasses import dataclass
from typing import Any

import timm
import torch
from torch import nn

from experiments.datasets.errors import InputError, suggestion

CROP_SHARE = 7 / 8
STRIDE = 32


@dataclass(frozen=True)
class Architecture:
    name: str
    image_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    arguments: dict[str, Any]
    """For `timm.create_model`."""
    crop_size: int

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
    return Architecture(name, size, tuple(weights.mean), tuple(weights.std), arguments, crop_size=size)


@torch.no_grad()
def _size_problem(backbone: nn.Module, size: int) -> str:
    try:
        backbone.eval()(torch.zeros(1, 3, size, size, device=next(backbone.parameters()).device))
    except (RuntimeError, AssertionError, ValueError) as error:
        return str(error) or type(error).__name__
    return ""


def choose_crop_size(backbone: nn.Module, architecture: Architecture, wanted: int | None) -> int:
    """The side of a training crop in pixels. Also checks that the model takes the sizes asked for.

    A crop spans about 7/8 of its image. Drawn at 7/8 of the size, it shows things at the scale at which
    they are tested, and costs a quarter less. Models with a fixed input size get that size.
    """
    size = architecture.image_size
    for key, asked in (("image_size", size), ("crop_size", wanted)):
        if asked and (problem := _size_problem(backbone, asked)):
            raise InputError(f"train.{key}: {architecture.name!r} cannot take {asked} pixels ({problem})")
    smaller = STRIDE * round(CROP_SHARE * size / STRIDE)
    return wanted or (smaller if 0 < smaller < size and not _size_problem(backbone, smaller) else size)
