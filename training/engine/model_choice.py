"""An entry of `train.models`: a name, or weights on this machine. No torch."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from experiments.datasets.files import files_in
from experiments.datasets.sections import ExistingPath, Name, Section, located, require_distinct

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
        folder = (info.context or {}).get("folder")
        if isinstance(given, str):
            is_name = _is_name(given) and not given.endswith(WEIGHT_ENDINGS)
            if not folder or (is_name and not _architecture_in(folder / given)):
                return {"name": given.replace("/", "--") if is_name else "model", "architecture": given}
            given = {"checkpoint": given}
        if folder and isinstance(given, dict) and isinstance(text := given.get("checkpoint"), str):
            path = located(folder, Path(text))
            if not (text and path.exists()):
                raise ValueError(f"{text!r} is not a model's name, and there is no such file (looked for {path})")
            if not (architecture := given.get("architecture") or _architecture_in(path)):
                raise ValueError(
                    f"nothing says which network {text!r} holds; "
                    f'write {{ checkpoint = "{text}", architecture = "resnet50" }}, with its timm name'
                )
            return {"name": _name_of(path), "architecture": architecture} | given
        if isinstance(given, dict) and isinstance(architecture := given.get("architecture"), str):
            return {"name": architecture.replace("/", "--")} | given
        return given

    @model_validator(mode="after")
    def _known_form(self) -> Self:
        if not _is_name(self.architecture):
            raise ValueError(f"{self.architecture!r} is not a model's name, such as 'resnet18.a1_in1k' or 'crnn-small'")
        if self.family != "trocr" and self.weight_file and not self.weight_file.exists():
            raise ValueError(
                f"{self.checkpoint} has none of {', '.join(WEIGHT_FILES)}; "
                "if it is a run in mode 'head', name the backbone that its README.md loads. "
                "To measure an aligned run, add [[evaluate]] to the file that trained it"
            )
        return self

    @property
    def resolved(self) -> str:
        """The name of the network. A local TrOCR is described by its own files, and is not the published one."""
        if self.checkpoint and self.architecture == "trocr":
            return self.architecture
        return ALIASES.get(self.architecture, self.architecture)

    @property
    def family(self) -> Family:
        return OUR_OWN.get(self.resolved, "trocr" if "/" in self.resolved or self.resolved == "trocr" else "timm")

    @property
    def is_published(self) -> bool:
        return self.family not in OUR_OWN

    @property
    def files(self) -> list[Path]:
        """Those of the checkpoint that are read."""
        read = self.checkpoint if self.family == "trocr" else self.weight_file
        return files_in(read) if read else []

    @property
    def weight_file(self) -> Path | None:
        if self.checkpoint and self.checkpoint.is_dir():
            found = (self.checkpoint / name for name in WEIGHT_FILES)
            return next((file for file in found if file.exists()), self.checkpoint / WEIGHT_FILES[0])
        return self.checkpoint

    def __str__(self) -> str:
        return self.name


def _distinct_names(models: list[ModelChoice]) -> list[ModelChoice]:
    try:
        require_distinct([model.name for model in models])
    except ValueError as error:
        raise ValueError(f'{error}; two checkpoints can be told apart as {{ checkpoint = "…", name = "…" }}') from None
    return models


Models = Annotated[list[ModelChoice], Field(max_length=50), AfterValidator(_distinct_names)]
DEFAULT_MODEL = "resnet18.a1_in1k"


def _is_name(text: str) -> bool:
    return bool(NAME.fullmatch(text) or HUB_NAME.fullmatch(text))


def _architecture_in(path: Path) -> str | None:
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
    if (path / "run.json").exists():  # every run's folder is named for its seed alone
        name = "-".join(path.parts[-3:])
    return re.sub(r"[^\w.+-]", "-", name)[-80:].lstrip("._+-") or "model"
