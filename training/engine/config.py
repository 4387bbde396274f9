"""What the engine is asked to do. No torch, so that the web process can validate it."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.folder import PsychDataset
from experiments.datasets.records import SPLITS, Stimulus
from experiments.datasets.sections import ExistingPath, Name, Section, Seed, require_distinct, require_known
from training.engine.arms import ARMS

SOURCE = "source"
Mode = Literal["full", "head"]
DEFAULT_EPOCHS: dict[Mode, int] = {"full": 10, "head": 30}


def _timm_name(name: str) -> str:
    # timm also takes `local-dir:` and `hf-hub:` names, which a dashboard user must not reach.
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
        raise ValueError(f"{name!r} is not a timm model name, such as 'resnet18.a1_in1k'")
    return name


ModelName = Annotated[str, AfterValidator(_timm_name)]
ArmName = Annotated[str, AfterValidator(lambda name: require_known(name, ARMS, "arm"))]
Epochs = Annotated[int, Field(ge=1, le=10_000)]
LearningRate = Annotated[float, Field(gt=0)]


class TrainSection(Section):
    models: Annotated[list[ModelName], Field(min_length=1, max_length=50), AfterValidator(require_distinct)] = [
        "resnet18.a1_in1k"
    ]
    arms: Annotated[list[ArmName], Field(min_length=1), AfterValidator(require_distinct)] = list(ARMS)
    seeds: int = Field(5, ge=1, le=100)
    mode: Mode = "full"
    epochs: Epochs | None = None
    source_epochs: int = Field(0, ge=0, le=10_000)
    max_steps: int | None = Field(None, ge=1)
    batch_size: int = Field(32, ge=2, le=65_536)
    image_size: int | None = Field(None, ge=16, le=2048)
    crop_size: int | None = Field(None, ge=16, le=2048)
    learning_rate: LearningRate | None = None
    weight_decay: float = Field(0.01, ge=0)
    augment: bool = True
    pretrained: bool = True
    freeze_batch_norm: bool = True
    psi_lambda: float = Field(1.0, ge=0)
    psi_c: float = Field(2.0, ge=0)
    ease: Literal["linear", "rank"] = "linear"
    rt_max_ms: float | None = Field(None, ge=100)
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"


class TransferSettings(Section):
    name: Name
    mode: Mode = "head"
    epochs: Epochs | None = None
    learning_rate: LearningRate | None = None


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
    names = [SOURCE, *(transfer.name.casefold() for transfer in transfers)]
    if len(set(names)) < len(names):
        raise ValueError(f"transfer.name: each transfer needs a name of its own, other than {SOURCE!r}")
    if transfers and train.mode == "head":
        raise ValueError(
            "train.mode: 'head' never changes the backbone, so a transfer could not differ between arms; use 'full'"
        )


def check_classifiable(name: str, stimuli: Sequence[Stimulus]) -> None:
    """Refuse images on which a classifier cannot be trained and tested."""
    if not all(stimulus.file for stimulus in stimuli):
        raise InputError(f"{name}: its stimuli are known only by name; training needs their images, in [stimuli]")
    if unlabelled := [repr(stimulus.image) for stimulus in stimuli if not stimulus.label]:
        raise InputError(
            f"{name}: no label for {first_few(unlabelled, 3)}; "
            "put the images in a folder for each class, or give a table with a `label` column"
        )
    classes = {split: {stimulus.label for stimulus in stimuli if stimulus.split == split} for split in SPLITS}
    for split in SPLITS:
        if not classes[split]:
            raise InputError(f"{name}: too few images or groups per class to fill the {split} split")
    if len(classes["train"]) < 2:
        raise InputError(f"{name}: training needs at least two classes")
    if unseen := sorted(repr(label) for label in classes["test"] - classes["train"]):
        raise InputError(f"{name}: the test split has classes that training lacks: {first_few(unseen)}")


def check_datasets(train: TrainSection, source: PsychDataset, targets: Sequence[PsychDataset]) -> None:
    for dataset in (source, *targets):
        check_classifiable(dataset.manifest.name, dataset.stimuli)
    labels_ms = [stimulus.rt_ms for stimulus in source.stimuli if stimulus.rt_ms and stimulus.split == "train"]
    if labels_ms and train.rt_max_ms and train.rt_max_ms <= min(labels_ms):
        raise InputError(
            f"train.rt_max_ms: every RT label is above {train.rt_max_ms:g} ms, so no image would get a penalty"
        )
    needing_rts = [arm for arm in train.arms if ARMS[arm].rts != "none"]
    if needing_rts and source.manifest.rt_ceiling_ms is None:
        raise InputError(
            f"{source.manifest.name}: no training image has an RT, so {needing_rts[0]!r} would only repeat 'control'"
        )
