"""The experiment file. Each section's keys are declared by the part that uses them."""

from typing import Annotated, Self

from pydantic import PlainValidator, model_validator

from experiments.datasets.importing.recipe import Recipe
from experiments.datasets.stimuli import StimuliSection
from experiments.studies.tasks import parse_design
from experiments.studies.tasks.base import Task
from training.engine.config import TrainSection, TransferSettings, check_transfers
from training.engine.counterparts.section import CounterpartsSection


class TransferSection(TransferSettings, StimuliSection):
    pass


class Experiment(Recipe):
    study: Annotated[Task | None, PlainValidator(lambda given, info: parse_design(given, info.context))] = None
    counterparts: CounterpartsSection | None = None
    train: TrainSection | None = None
    transfer: list[TransferSection] = []

    @model_validator(mode="after")
    def _sections_fit_together(self) -> Self:
        sources = 3 - [self.study, self.responses, self.dataset].count(None)
        if sources > 1 or not (sources or self.stimuli):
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
