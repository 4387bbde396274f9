"""From a model's name to its architecture, checked against the inputs that it will get."""

from dataclasses import replace

import torch
from torch import nn

from experiments.datasets.errors import InputError
from training.engine.config import TrainSection
from training.engine.model_choice import ModelChoice
from training.engine.models.architecture import Architecture
from training.engine.models.line_reader import FINEST_STRIDE, HEIGHT, columns
from training.engine.models.own_models import OwnArchitecture
from training.engine.models.timm_models import TimmArchitecture

CROP_SHARE = 7 / 8
STRIDE = 32
SHAPE_ERRORS = (RuntimeError, AssertionError, ValueError, TypeError, AttributeError, IndexError)


def find_architecture(choice: ModelChoice, train: TrainSection, reads_text: bool) -> Architecture:
    if choice.family == "trocr":
        from training.engine.models.trocr import TrocrArchitecture  # transformers takes seconds to load

        return TrocrArchitecture.find(choice)
    if choice.family != "timm":
        return OwnArchitecture.find(choice, train)
    architecture = TimmArchitecture.find(choice, train.image_size, train.pretrained, reads_text)
    if train.aligns or choice not in train.models:
        architecture = architecture.with_projection()
    if reads_text:
        try:
            with torch.no_grad():
                columns(architecture.build(pretrained=False).eval(), torch.zeros(1, HEIGHT, 3 * STRIDE), FINEST_STRIDE)
        except SHAPE_ERRORS as error:
            raise InputError(f"train.models: {choice.name!r} cannot read lines of any width ({error})") from None
    return architecture


def with_crop_size(architecture: Architecture, backbone: nn.Module, wanted: int | None) -> Architecture:
    """Choose the side of a training crop. Also checks that the model takes the sizes asked for.

    A crop spans about 7/8 of its image. Drawn at 7/8 of the size, it shows things at the scale at which
    they are tested, and costs a quarter less.
    """

    @torch.no_grad()
    def problem(side: int) -> str:
        try:
            architecture.pooled(backbone.eval(), torch.zeros(1, 3, side, side))
        except SHAPE_ERRORS as error:
            return str(error) or type(error).__name__
        return ""

    size = architecture.image_size
    for key, asked in (("image_size", size), ("crop_size", wanted)):
        if asked and (reason := problem(asked)):
            raise InputError(f"train.{key}: {architecture.name!r} cannot take {asked} pixels ({reason})")
    smaller = STRIDE * round(CROP_SHARE * size / STRIDE)
    fits = architecture.takes_other_sizes and 0 < smaller < size and not problem(smaller)
    return replace(architecture, crop_size=wanted or (smaller if fits else size))
