"""What the engine needs of a family of backbones."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from experiments.datasets.errors import InputError
from experiments.datasets.folder import SIMULATED_WARNING
from training.engine.model_choice import ModelChoice

BACKBONE = "backbone.safetensors"


def save_tensors(path: Path, tensors: dict[str, Tensor], *, simulated: bool) -> None:
    metadata = {"simulated": SIMULATED_WARNING} if simulated else None
    save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, path, metadata)


@contextmanager
def getting_weights(choice: ModelChoice) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub client's errors share no base
        reason = textwrap.shorten(str(error), 300)
        what = f"load {choice.checkpoint} as" if choice.checkpoint else "get the pretrained weights of"
        if "size mismatch" in str(error) or "Missing key" in str(error):
            hint = "; [train.prednet] must have the `channels` that it was trained with" * (choice.family == "prednet")
            reason = f"it holds another network, or one of another size{hint}"
        elif "/" in choice.architecture and not choice.checkpoint:
            reason = f"no folder with a config.json has that name, and Hugging Face says: {reason}"
        raise InputError(f"train.models: cannot {what} {choice.resolved!r}: {reason}") from error


@dataclass(frozen=True)
class Architecture(ABC):
    choice: ModelChoice
    image_size: int
    crop_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    resampling: ClassVar[Image.Resampling] = Image.Resampling.BICUBIC
    packages: ClassVar[tuple[str, ...]] = ("torch",)
    """Whose versions a run records."""
    pooling_code: ClassVar[str] = ""
    """Python that makes `backbone` give pooled features, if the loading code does not."""

    @property
    def name(self) -> str:
        return self.choice.name

    @property
    def takes_other_sizes(self) -> bool:
        """Whether training crops may be drawn smaller than test images."""
        return False

    @abstractmethod
    def build(self, pretrained: bool) -> nn.Module: ...

    @abstractmethod
    def loading_code(self, folder: Path | None) -> str:
        """Python that loads the network, from the weights in `folder` or else the published ones."""

    @property
    def preprocessing_code(self) -> str:
        """Python that defines `preprocess`, from a whole PIL image to the network's input."""
        return f"""from torchvision import transforms

preprocess = transforms.Compose([
    lambda image: image.convert("RGB"),
    transforms.Resize(({self.image_size}, {self.image_size}), transforms.InterpolationMode.{self.resampling.name}),
    transforms.ToTensor(),
    transforms.Normalize({self.mean}, {self.std}),
])
"""

    def pooled(self, backbone: nn.Module, images: Tensor) -> Tensor:
        return backbone(images)

    def source_files(self) -> list[Path]:
        """Those that the loading code imports."""
        return []

    def save(self, backbone: nn.Module, folder: Path, *, simulated: bool) -> None:
        save_tensors(folder / BACKBONE, backbone.state_dict(), simulated=simulated)

    def load(self, folder: Path) -> nn.Module:
        backbone = self.build(pretrained=False)
        backbone.load_state_dict(load_file(folder / BACKBONE))
        return backbone
