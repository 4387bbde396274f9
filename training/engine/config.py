"""What the engine is asked to do. No torch, so that the web process can validate it."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from experiments.datasets.files import files_in
from experiments.datasets.records import TRIPLET_TASKS
from experiments.datasets.sections import Name, Section, as_list, require_distinct, require_known
from experiments.datasets.triplets import SplitBy
from training.engine.arms import ARMS, DEFAULT_ARMS, METHODS
from training.engine.model_choice import DEFAULT_MODEL, LocalPath, ModelChoice, Models

SOURCE = "source"
FRAMES = "frames"
# Raise this when equal settings come to give other results, so that old runs are never mixed with new ones.
RECIPE_VERSION = 2
MAX_GRID = 200
MAX_BATCH_SIZE = 65_536
Mode = Literal["full", "lora", "head"]
Number = TypeVar("Number")


ArmName = Annotated[str, AfterValidator(lambda name: require_known(name, ARMS, "arm"))]
Epochs = Annotated[int, Field(ge=1, le=10_000)]
BatchSize = Annotated[int, Field(ge=2, le=MAX_BATCH_SIZE)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Grid = Annotated[
    list[Number], Field(min_length=1, max_length=20), BeforeValidator(as_list), AfterValidator(require_distinct)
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


class AlignmentSection(Section):
    split: SplitBy = "object"
    strength: Grid[NotNegative] | None = None
    alpha: float = Field(0.25, ge=0, lt=1)
    tau: Positive = 0.1
    beta: Positive = 1.0
    temperature: Positive = 0.1
    fusion: Literal["concatenation", "gated-sum"] = "concatenation"
    labels_train_humreg: bool = True


class TrainSection(Section):
    models: Models = [ModelChoice.model_validate(DEFAULT_MODEL)]
    arms: Annotated[list[ArmName], Field(min_length=1), AfterValidator(require_distinct)] = DEFAULT_ARMS
    seeds: int = Field(5, ge=1, le=100)
    mode: Mode = "full"
    epochs: Epochs | None = None
    source_epochs: int = Field(0, ge=0, le=10_000)
    max_steps: int | None = Field(None, ge=1)
    batch_size: BatchSize | None = None
    triplet_batch_size: BatchSize | None = None
    micro_batch_size: int | None = Field(None, ge=1)
    image_size: int | None = Field(None, ge=16, le=2048)
    crop_size: int | None = Field(None, ge=16, le=2048)
    learning_rate: Grid[Positive] | None = None
    weight_decay: Grid[NotNegative] | None = None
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
    alignment: AlignmentSection = AlignmentSection()
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    processes: int = Field(1, ge=1, le=64)
    compile: bool | None = None

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        points = 1
        grids = (self.learning_rate, self.weight_decay, self.psi_lambda, self.psi_c, self.dropout)
        for values in (*grids, self.alignment.strength):
            points *= len(values or [None])
        if points > MAX_GRID:
            raise ValueError(f"the lists of settings make {points:,} combinations, and the limit is {MAX_GRID}")
        if self.aligns and (others := [arm for arm in self.arms if not ARMS[arm].method]):
            raise ValueError(
                f"arms that learn from triplets cannot be compared with {others[0]!r}, which learns labels"
            )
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

    @property
    def aligns(self) -> bool:
        return any(ARMS[arm].method for arm in self.arms)

    def suited_to(self, task: str, *, has_labelled: bool) -> Self:
        """With the default arms and the mode that triplets call for. Raises ValueError."""
        if not self.models:
            return self
        train = self
        if task in TRIPLET_TASKS and "arms" not in self.model_fields_set:
            train = self.model_copy(update={"arms": [m for m in METHODS if has_labelled or not ARMS[m].has_branch]})
        if not train.aligns:
            if has_labelled or train.triplet_batch_size or train.alignment != AlignmentSection():
                raise ValueError("train: `labelled`, `triplet_batch_size` and `alignment` serve only arms on triplets")
            return train
        if task not in TRIPLET_TASKS:
            raise ValueError(f"train.arms: {train.arms[0]!r} learns from triplets, and the data has none")
        if train.source_epochs or (train.mode != "head" and "mode" in train.model_fields_set):
            raise ValueError("train: arms on triplets keep the backbone frozen; leave out `mode` and `source_epochs`")
        for model in train.models:
            if train.pretrained and not train.starts_trained(model):
                raise ValueError(f"train.models: {model.name!r} has no pretrained weights to align; give a checkpoint")
        return train.model_copy(update={"mode": "head"})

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
