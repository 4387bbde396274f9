"""Any timm model, without its classifier."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import timm
from torch import nn

from experiments.datasets.errors import InputError, first_few, suggestion
from training.engine.model_choice import ALIASES, OUR_OWN, ModelChoice
from training.engine.models.architecture import BACKBONE, Architecture, getting_weights

# Vision transformers with these take a line of any width.
ANY_SIZE = {"dynamic_img_size": True, "dynamic_img_pad": True}


@dataclass(frozen=True)
class TimmArchitecture(Architecture):
    arguments: dict[str, Any]
    """For `timm.create_model`."""
    has_fixed_size: bool

    packages = ("torch", "timm")

    @classmethod
    def find(cls, choice: ModelChoice, image_size: int | None, pretrained: bool, reads_text: bool) -> Self:
        """Check a model's name, without a download."""
        name = choice.resolved
        family, _, tag = name.partition(".")
        if not timm.is_model(family):
            known = timm.list_pretrained() if tag else [*timm.list_models(), *ALIASES, *OUR_OWN]
            raise InputError(f"train.models: timm has no model {name!r}; {suggestion(name, known)}")
        try:
            weights = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
        except RuntimeError:
            tags = timm.list_pretrained(f"{family}.*")
            raise InputError(f"train.models: timm has no weights {name!r}; {suggestion(name, tags)}") from None
        if pretrained and not (choice.checkpoint or weights.has_weights):
            raise InputError(
                f"train.models: {name!r} has no pretrained weights; choose another, or set pretrained = false"
            )
        size = image_size or weights.input_size[-1]
        arguments: dict[str, Any] = {"num_classes": 0}
        if weights.fixed_input_size and size != weights.input_size[-1]:
            arguments["img_size"] = size
        if weights.fixed_input_size and reads_text:
            arguments |= ANY_SIZE
        return cls(choice, size, size, tuple(weights.mean), tuple(weights.std), arguments, weights.fixed_input_size)

    def with_projection(self) -> Self:
        """CLIP's features are those after its projection, which timm treats as a classifier."""
        weights = timm.models.get_pretrained_cfg(self.choice.resolved)
        if not weights or "clip" not in self.choice.resolved or "_ft_" in (weights.tag or ""):
            return self
        if file := self.choice.weight_file:
            stored = _read_weights(file)
            if "visual.proj" not in stored and len(stored.get("head.weight", ())) != weights.num_classes:
                return self
        return replace(self, arguments=self.arguments | {"num_classes": weights.num_classes})

    @property
    def takes_other_sizes(self) -> bool:
        return not self.has_fixed_size

    def build(self, pretrained: bool) -> nn.Module:
        if not pretrained:
            return timm.create_model(self.choice.resolved, **self.arguments)
        with getting_weights(self.choice):
            if self.choice.weight_file:
                return self._from_checkpoint(self.choice.weight_file)
            return timm.create_model(self.choice.resolved, pretrained=True, **self.arguments)

    def _from_checkpoint(self, file: Path) -> nn.Module:
        """timm converts other layouts and sizes, but silently leaves at random whatever the file lacks.

        Such weights are those that differ between two loads.
        """
        origin = {
            "state_dict": _read_weights(file),
            "num_classes": self.arguments["num_classes"] or -1,
            "custom_load": False,
        }
        backbone, again = (
            timm.create_model(self.choice.resolved, True, pretrained_cfg_overlay=origin, **self.arguments)
            for _ in range(2)
        )
        if lacking := [name for name, ours in backbone.named_parameters() if not ours.equal(again.get_parameter(name))]:
            raise InputError(
                f"train.models: {file} is no checkpoint of {self.choice.resolved!r}; it lacks {first_few(lacking, 3)}"
            )
        return backbone

    def loading_code(self, folder: Path | None) -> str:
        origin = f'checkpoint_path="{(folder / BACKBONE).as_posix()}"' if folder else "pretrained=True"
        arguments = "".join(f", {name}={value!r}" for name, value in self.arguments.items())
        return f'import timm\n\nbackbone = timm.create_model("{self.choice.resolved}", {origin}{arguments})'


def _read_weights(file: Path) -> dict[str, Any]:
    try:
        weights = timm.models.load_state_dict(str(file))
    except Exception as error:  # torch and safetensors raise a dozen kinds
        raise InputError(
            f"train.models: {file} is not a file of plain weights; save `model.state_dict()`, and not the model itself"
        ) from error
    # Wrappers, such as Lightning's, put their own name before every weight's.
    wrapper = os.path.commonprefix(list(weights)).rpartition(".")[0]  # noqa: RUF071 (these are no paths)
    return {name.removeprefix(f"{wrapper}."): value for name, value in weights.items()}
