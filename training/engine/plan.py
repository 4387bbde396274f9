"""A whole sweep: its data, its training, its transfers and its evaluations. No torch."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import model_validator

from experiments.datasets.folder import PsychDataset, sha256_of
from experiments.datasets.sections import ExistingPath, Section, Seed, fingerprint
from training.engine.config import FRAMES, RECIPE_VERSION, SOURCE, TrainSection, TransferSettings
from training.engine.evaluations import Evaluations
from training.engine.evaluations.base import Evaluation
from training.engine.model_choice import DEFAULT_MODEL, ModelChoice

EMBEDDING = "embedding"


class Transfer(TransferSettings):
    dataset: ExistingPath


class Plan(Section):
    """The file that `python -m training.engine` runs."""

    dataset: ExistingPath
    seed: Seed = 0
    train: TrainSection = TrainSection()
    labelled: ExistingPath | None = None
    transfer: list[Transfer] = []
    evaluate: Evaluations = []

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if any(evaluation.images for evaluation in self.evaluate):
            raise ValueError("evaluate.images: the engine reads only frozen datasets; give `dataset`")
        train = self.train.suited_to(PsychDataset(self.dataset).manifest.task, has_labelled=bool(self.labelled))
        check_transfers(train, self.transfer)
        evaluate = checked_evaluations(train, self.transfer, self.evaluate)
        return self.model_copy(update={"train": train, "evaluate": evaluate})

    @property
    def training_data(self) -> list[PsychDataset]:
        """In the order that `identity` takes their hashes."""
        folders = [self.dataset, *(transfer.dataset for transfer in self.transfer), self.labelled]
        return [PsychDataset(folder) for folder in folders if folder]

    @property
    def untouched_models(self) -> list[ModelChoice]:
        return untouched_models(self.train, self.evaluate)

    def dataset_of(self, evaluation: Evaluation) -> PsychDataset:
        return PsychDataset(evaluation.dataset or self.dataset)

    @property
    def datasets(self) -> list[PsychDataset]:
        return list(dict.fromkeys([*self.training_data, *map(self.dataset_of, self.evaluate)]))

    @property
    def simulated(self) -> bool:
        return any(dataset.manifest.simulated for dataset in self.datasets)


def check_transfers(train: TrainSection, transfers: Sequence[TransferSettings]) -> None:
    reserved = [SOURCE, FRAMES] if train.prednet.frames else [SOURCE]
    names = [*reserved, *(transfer.name.casefold() for transfer in transfers)]
    if len(set(names)) < len(names):
        raise ValueError(
            f"transfer.name: each transfer needs a name of its own, other than {' or '.join(map(repr, reserved))}"
        )
    if transfers and (train.aligns or not train.models):
        raise ValueError("transfer: needs arms that change the backbone; to test other models, use [[evaluate]]")
    if transfers and train.mode == "head":
        raise ValueError(
            "train.mode: 'head' never changes the backbone, so a transfer could not differ between arms; "
            "use 'full' or 'lora'"
        )


def untouched_models(train: TrainSection, evaluations: Sequence[Evaluation]) -> list[ModelChoice]:
    """Those that are only evaluated."""
    return list(dict.fromkeys(m for evaluation in evaluations for m in evaluation.models if m not in train.models))


def checked_evaluations(
    train: TrainSection, transfers: Sequence[TransferSettings], evaluations: Sequence[Evaluation]
) -> list[Evaluation]:
    """One that would have nothing to measure gets the default model."""
    if not (train.models or evaluations):
        raise ValueError("train.models: there is nothing to train and nothing to evaluate")
    reserved = {SOURCE, FRAMES, *(transfer.name.casefold() for transfer in transfers)}
    given: set[tuple[str, str]] = set()
    known = {model.name: model for model in train.models}
    for evaluation in evaluations:
        name = evaluation.name.casefold()
        if name in reserved:
            raise ValueError(f"evaluate.name: the results of training already go by {evaluation.name!r}")
        if given & (gives := {(name, metric) for metric in evaluation.metrics}):
            raise ValueError(f"evaluate.name: two evaluations named {evaluation.name!r} give one metric; rename one")
        given |= gives
        for model in evaluation.models:
            if known.setdefault(model.name, model) != model:
                raise ValueError(f"evaluate.models: two different models are named {model.name!r}")
            if model.checkpoint and not train.pretrained:
                raise ValueError(f"train.pretrained: false would throw away the checkpoint of {model.name!r}")
        if evaluation.embedding and (EMBEDDING in known):
            raise ValueError(f"evaluate.models: no model can be named {EMBEDDING!r} beside an embedding")
    default = {"models": [ModelChoice.model_validate(DEFAULT_MODEL)]}
    return [e if train.models or e.models or e.embedding else e.model_copy(update=default) for e in evaluations]


def identity(seed: int, train: TrainSection, transfers: Sequence[TransferSettings], hashes: Sequence[str]) -> str:
    """Equal for two sweeps only if the runs that both have would give the same results.

    So the number of seeds is left out. `hashes` are those of the datasets.
    """
    options: dict[str, Any] = {"mode": "json", "exclude_defaults": True}
    settings = train.model_dump(exclude={"seeds"}, **options)
    moves = [transfer.model_dump(include=set(TransferSettings.model_fields), **options) for transfer in transfers]
    return fingerprint(RECIPE_VERSION, seed, settings, moves, hashes, list(map(sha256_of, train.local_files())))
