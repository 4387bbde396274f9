"""What the engine is asked to do. No torch, so that the web process can validate it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from experiments.datasets.folder import sha256_of
from experiments.datasets.sections import (
    ExistingPath,
    Name,
    Section,
    Seed,
    fingerprint,
    require_distinct,
    require_known,
)
from training.engine.arms import ARMS, DEFAULT_ARMS
from training.engine.model_choice import LocalPath, ModelChoice, files_in

SOURCE = "source"
FRAMES = "frames"
# Raise this when equal settings come to give other results, so that old runs are never mixed with new ones.
RECIPE_VERSION = 2
MAX_GRID = 200
MAX_BATCH_SIZE = 65_536
Mode = Literal["full", "lora", "head"]
Number = TypeVar("Number")


def _distinct_names(models: list[ModelChoice]) -> list[ModelChoice]:
    try:
        require_distinct([model.name for model in models])
    except ValueError as error:
        raise ValueError(f'{error}; two checkpoints can be told apart as {{ checkpoint = "…", name = "…" }}') from None
    return models


ArmName = Annotated[str, AfterValidator(lambda name: require_known(name, ARMS, "arm"))]
Epochs = Annotated[int, Field(ge=1, le=10_000)]
BatchSize = Annotated[int, Field(ge=2, le=MAX_BATCH_SIZE)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Grid = Annotated[
    list[Number],
    Field(min_length=1, max_length=20),
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
    AfterValidator(require_distinct),
]
"""One value, or several to choose from on validation data."""


class PredNetSection(Section):
    frames: LocalPath | None = None
    frame_epochs: Epochs = 10
    sequence_length: int = Field(10, ge=3, le=100)
    still_steps: int = Field(5, ge=3, le=100)
    penalty: Literal["a_hat", "a", "logits"] = "a_hat"
    readout: Literal["all", "first"] = "all"
    channels: Annotated[list[Annotated[int, Field(ge=1, le=2048)]], Field(min_length=1, max_length=5)] = [48, 96, 192]


class TrainSection(Section):
    models: Annotated[list[ModelChoice], Field(min_length=1, max_length=50), AfterValidator(_distinct_names)] = [
        ModelChoice.model_validate("resnet18.a1_in1k")
    ]
    arms: Annotated[list[ArmName], Field(min_length=1), AfterValidator(require_distinct)] = DEFAULT_ARMS
    seeds: int = Field(5, ge=1, le=100)
    mode: Mode = "full"
    epochs: Epochs | None = None
    source_epochs: int = Field(0, ge=0, le=10_000)
    max_steps: int | None = Field(None, ge=1)
    batch_size: BatchSize | None = None
    micro_batch_size: int | None = Field(None, ge=1)
    image_size: int | None = Field(None, ge=16, le=2048)
    crop_size: int | None = Field(None, ge=16, le=2048)
    learning_rate: Grid[Positive] | None = None
    weight_decay: Grid[NotNegative] = [0.01]
    augment: bool = True
    pretrained: bool = True
    freeze_batch_norm: bool = True
    lora_rank: int = Field(16, ge=1, le=512)
    psi_lambda: Grid[NotNegative] | None = None
    psi_c: Grid[NotNegative] = [2.0]
    dropout: Grid[Annotated[float, Field(ge=0, lt=1)]] = [0.3]
    ease: Literal["linear", "rank"] = "linear"
    rt_max_ms: Positive | None = None
    prednet: PredNetSection = PredNetSection()
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    processes: int = Field(1, ge=1, le=64)
    compile: bool | None = None

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        points = 1
        for values in (self.learning_rate, self.weight_decay, self.psi_lambda, self.psi_c, self.dropout):
            points *= len(values or [None])
        if points > MAX_GRID:
            raise ValueError(f"the lists of settings make {points:,} combinations, and the limit is {MAX_GRID}")
        if self.prednet.frames and not any(model.family == "prednet" for model in self.models):
            raise ValueError("prednet.frames is given, but `models` does not list 'prednet'")
        for model in self.models:
            if model.checkpoint and not self.pretrained:
                raise ValueError(f"pretrained = false would throw away the checkpoint of {model.name!r}")
            if self.mode != "full" and self.pretrained and not self.starts_trained(model):
                raise ValueError(
                    f"{model.name!r} has no pretrained weights, which mode {self.mode!r} would leave random; use 'full'"
                )
        return self

    def starts_trained(self, model: ModelChoice) -> bool:
        if model.checkpoint or (model.family == "prednet" and self.prednet.frames):
            return True
        return self.pretrained and model.is_published

    def local_files(self) -> list[Path]:
        frames = files_in(self.prednet.frames) if self.prednet.frames else []
        return [*(file for model in self.models for file in model.files), *frames]


class TransferSettings(Section):
    name: Name
    mode: Mode = "head"
    epochs: Epochs | None = None
    batch_size: BatchSize | None = None
    learning_rate: Grid[Positive] | None = None


class Transfer(TransferSettings):
    dataset: ExistingPath


class Plan(Section):
    """The file that `python -m training.engine` runs."""

    dataset: ExistingPath
    seed: Seed = 0
    train: TrainSection = TrainSection()
    transfer: list[Transfer] = []

    @model_validator(mode="after")
    def _sound_transfers(self) -> Self:
        check_transfers(self.train, self.transfer)
        return self


def check_transfers(train: TrainSection, transfers: Sequence[TransferSettings]) -> None:
    reserved = [SOURCE, FRAMES] if train.prednet.frames else [SOURCE]
    names = [*reserved, *(transfer.name.casefold() for transfer in transfers)]
    if len(set(names)) < len(names):
        raise ValueError(
            f"transfer.name: each transfer needs a name of its own, other than {' or '.join(map(repr, reserved))}"
        )
    if transfers and train.mode == "head":
        raise ValueError(
            "train.mode: 'head' never changes the backbone, so a transfer could not differ between arms; "
            "use 'full' or 'lora'"
        )


def identity(seed: int, train: TrainSection, transfers: Sequence[TransferSettings], hashes: Sequence[str]) -> str:
    """Equal for two sweeps only if the runs that both have would give the same results.

    So the number of seeds is left out. `hashes` are those of the datasets.
    """
    options: dict[str, Any] = {"mode": "json", "exclude_defaults": True}
    settings = train.model_dump(exclude={"seeds"}, **options)
    moves = [transfer.model_dump(include=set(TransferSettings.model_fields), **options) for transfer in transfers]
    return fingerprint(RECIPE_VERSION, seed, settings, moves, hashes, list(map(sha256_of, train.local_files())))
