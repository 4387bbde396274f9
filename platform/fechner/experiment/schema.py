"""The experiment file. Each section's keys are declared by the part that uses them."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import PlainValidator, model_validator

from experiments.datasets.errors import InputError
from experiments.datasets.importing.recipe import Recipe
from experiments.datasets.sections import ExistingPath
from experiments.datasets.stimuli import StimuliSection
from experiments.studies.tasks import parse_design
from experiments.studies.tasks.base import Task
from training.engine.config import TrainSection, TransferSettings
from training.engine.counterparts.section import CounterpartsSection
from training.engine.evaluations import Evaluations
from training.engine.evaluations.base import Evaluation
from training.engine.plan import check_transfers, checked_evaluations
from training.runs.sweeps import NO_TRAINING


class TransferSection(TransferSettings, StimuliSection):
    pass


class TrainWithImages(TrainSection):
    labelled: ExistingPath | None = None


class Experiment(Recipe):
    study: Annotated[Task | None, PlainValidator(lambda given, info: parse_design(given, info.context))] = None
    counterparts: CounterpartsSection | None = None
    train: TrainWithImages | None = None
    transfer: list[TransferSection] = []
    evaluate: Evaluations = []

    @model_validator(mode="after")
    def _sections_fit_together(self) -> Self:
        sources = 3 - [self.study, self.responses, self.dataset].count(None)
        only_evaluates = self.evaluate and not (self.train and self.train.models)
        if only_evaluates and not (sources or self.stimuli):
            if lacking := [e.name for e in self.evaluate if not (e.images or e.dataset)]:
                raise ValueError(f"evaluate {lacking[0]!r}: give it `images`, since the file has no [stimuli]")
        elif sources > 1 or not (sources or self.stimuli):
            raise ValueError("give either [study], to collect answers, or [responses] or `dataset`, to import them")
        if self.study and not self.stimuli:
            raise ValueError("[study] needs a [stimuli] section")
        if self.counterparts and not self.stimuli:
            raise ValueError("[counterparts] needs a [stimuli] section")
        if self.dataset and (self.stimuli or "publication" in self.model_fields_set):
            raise ValueError("a `dataset` is frozen, so [stimuli] and [publication] cannot apply to it")
        if self.train:
            check_transfers(self.train, self.transfer)
        elif self.transfer:
            raise ValueError("[[transfer]] needs a [train] section")
        return self

    @property
    def labelled(self) -> StimuliSection | None:
        return StimuliSection(images=self.train.labelled) if self.train and self.train.labelled else None

    @property
    def local_files(self) -> list[Path]:
        """Those that are read after the results have begun to be written."""
        files = self.train.local_files() if self.train else []
        for evaluation in self.evaluate:
            files += [*evaluation.attachments.values(), *(file for model in evaluation.models for file in model.files)]
        return files

    def work_on(self, task: str) -> tuple[TrainSection, list[Evaluation]]:
        """What is trained and evaluated, with the defaults that the data's task decides."""
        if not (self.train or self.evaluate):
            return NO_TRAINING, []
        train = NO_TRAINING
        if self.train:
            given = {key: value for key, value in self.train if key != "labelled"}
            train = TrainSection.model_construct(self.train.model_fields_set - {"labelled"}, **given)
        try:
            train = train.suited_to(task, has_labelled=bool(self.labelled))
            check_transfers(train, self.transfer)
            return train, checked_evaluations(train, self.transfer, list(map(self._ordered, self.evaluate)))
        except ValueError as error:
            raise InputError(str(error)) from None

    def _ordered(self, evaluation: Evaluation) -> Evaluation:
        """Rows without names are in the order of the list that the stimuli came from."""
        listing = evaluation.table
        if not (evaluation.images or evaluation.dataset):
            listing = (self.responses and self.responses.items) or (self.stimuli and self.stimuli.table) or None
        return (
            evaluation.model_copy(update={"order": evaluation.order or listing})
            if evaluation.reads_rows
            else evaluation
        )
