"""The backbones that no library has. Their source goes with their weights."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors.torch import load_file
from torch import nn

from experiments.datasets.errors import InputError
from training.engine.config import TrainSection
from training.engine.model_choice import ModelChoice
from training.engine.models.architecture import BACKBONE, Architecture, getting_weights
from training.engine.models.prednet import PredNet
from training.engine.models.small_encoder import SmallEncoder

IMAGE_SIZE = 64


@dataclass(frozen=True)
class OwnArchitecture(Architecture):
    network: type[nn.Module]
    arguments: dict[str, Any]

    @classmethod
    def find(cls, choice: ModelChoice, train: TrainSection) -> Self:
        size = train.image_size or IMAGE_SIZE
        if choice.family == "crnn-small":
            return cls(choice, size, size, (0.5,) * 3, (0.25,) * 3, SmallEncoder, {})
        if size % (step := 2 ** len(train.prednet.channels)):
            raise InputError(f"train.image_size: 'prednet' needs a multiple of {step}, and {size} is not")
        arguments = train.prednet.model_dump(include={"channels", "still_steps", "readout"})
        return cls(choice, size, size, (0.0,) * 3, (1.0,) * 3, PredNet, arguments)

    def build(self, pretrained: bool) -> nn.Module:
        backbone = self.network(**self.arguments)
        if pretrained and self.choice.weight_file:
            with getting_weights(self.choice):
                backbone.load_state_dict(load_file(self.choice.weight_file))
        return backbone

    def source_files(self) -> list[Path]:
        return [Path(inspect.getfile(self.network))]

    def loading_code(self, folder: Path | None) -> str:
        assert folder
        name, arguments = self.network.__name__, ", ".join(f"{key}={value!r}" for key, value in self.arguments.items())
        return (
            f"from {self.source_files()[0].stem} import {name}\n\nbackbone = {name}({arguments})\n"
            f'backbone.load_state_dict(load_file("{(folder / BACKBONE).as_posix()}"))'
        )
