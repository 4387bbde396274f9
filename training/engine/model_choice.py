"""An entry of `train.models`: a name, or weights on this machine. No torch."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ValidationInfo, model_serializer, model_validator

from experiments.datasets.sections import ExistingPath, Name, Section

# timm also takes `local-dir:` and `hf-hub:` names, and transformers takes paths.
NAME = re.compile(r"[A-Za-z0-9][\w.+-]*")
HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*")
WEIGHT_ENDINGS = (".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".tar")
WEIGHT_FILES = ("backbone.safetensors", "model.safetensors", "pytorch_model.bin")
ALIASES = {"crnn": "resnet50.a1_in1k", "trocr": "microsoft/trocr-base-handwritten"}
Family = Literal["timm", "trocr", "prednet", "crnn-small"]
OUR_OWN: dict[str, Family] = {"prednet": "prednet", "crnn-small": "crnn-small"}


def _only_from_a_file(path: Any, info: ValidationInfo) -> Any:
    """A form has no folder to start from, and its user must not make the server read the server's own files."""
    if "folder" not in (info.context or {}):
        raise ValueError("only an experiment file may name files on this machine")
    return path


LocalPath = Annotated[ExistingPath, BeforeValidator(_only_from_a_file)]


class ModelChoice(Section):
    name: Name
    """In the results."""
    architecture: str
    checkpoint: LocalPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, str):
            return _from_text(given, (info.context or {}).get("folder"))
        if isinstance(given, dict) and isinstance(checkpoint := given.get("checkpoint"), str):
            return {"name": _name_of(Path(checkpoint))} | given
        return given

    @model_validator(mode="after")
    def _known_form(self) -> Self:
        if not (NAME.fullmatch(self.architecture) or HUB_NAME.fullmatch(self.architecture)):
            raise ValueError(f"{self.architecture!r} is not a model's name, such as 'resnet18.a1_in1k' or 'crnn-small'")
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, keys: Callable[[Self], Any]) -> Any:
        plain = not self.checkpoint and self.name == self.architecture.replace("/", "--")
        return self.architecture if plain else keys(self)

    @property
    def resolved(self) -> str:
        return ALIASES.get(self.architecture, self.architecture)

    @property
    def family(self) -> Family:
        return OUR_OWN.get(self.resolved, "trocr" if "/" in self.resolved else "timm")

    @property
    def weight_file(self) -> Path | None:
        if self.checkpoint and self.checkpoint.is_dir():
            found = (self.checkpoint / name for name in WEIGHT_FILES)
            return next((file for file in found if file.exists()), self.checkpoint / WEIGHT_FILES[0])
        return self.checkpoint

    def __str__(self) -> str:
        return self.name


def _from_text(text: str, folder: Path | None) -> dict[str, Any]:
    is_name = (NAME.fullmatch(text) or HUB_NAME.fullmatch(text)) and not text.endswith(WEIGHT_ENDINGS)
    path = folder / Path(text).expanduser() if folder else None
    if path and text and (described := _describe(path)):
        return {"name": _name_of(path.resolve()), "checkpoint": text, "architecture": described}
    if is_name or not path:
        return {"name": text.replace("/", "--") if is_name else "model", "architecture": text}
    if not path.exists():
        raise ValueError(f"{text!r} is not a model's name, and there is no such file (looked for {path.resolve()})")
    raise ValueError(
        f"nothing says which network {text!r} holds; "
        f'write {{ checkpoint = "{text}", architecture = "resnet50" }}, with its timm name'
    )


def _describe(path: Path) -> str | None:
    """The architecture of a checkpoint that timm, transformers or Fechner saved."""
    for file in ("config.json", "run.json") if path.exists() else ():
        if (described := (path if path.is_dir() else path.parent) / file).is_file():
            match json.loads(described.read_bytes()):
                case {"model_type": "vision-encoder-decoder"}:
                    return "trocr"
                case {"architecture": str(name), "pretrained_cfg": {"tag": str(tag)}}:
                    return f"{name}.{tag}"
                case {"architecture": str(name)}:
                    return name
    return None


def _name_of(path: Path) -> str:
    name = path.stem if path.name.endswith(WEIGHT_ENDINGS) else path.name
    return re.sub(r"[^\w.+-]", "-", name).lstrip("._+-")[:80] or "model"
