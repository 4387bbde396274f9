"""The experiment file. Each section's keys are declared by the part that uses them."""

from typing import Annotated, Self

from pydantic import PlainValidator, model_validator

from experiments.datasets.responses import ResponsesSection
from experiments.datasets.sections import Name, Section, Seed
from experiments.datasets.stimuli import StimuliSection
from experiments.studies.tasks import parse_design
from experiments.studies.tasks.base import Task
from training.engine.config import TrainSection, TransferSettings, check_transfers


class TransferSection(TransferSettings, StimuliSection):
    pass


class Experiment(Section):
    name: Name
    seed: Seed = 0
    stimuli: StimuliSection
    study: Annotated[Task | None, PlainValidator(lambda given, info: parse_design(given, info.context))] = None
    responses: ResponsesSection | None = None
    train: TrainSection | None = None
    transfer: list[TransferSection] = []

    @model_validator(mode="after")
    def _sections_fit_together(self) -> Self:
        if (self.study is None) == (self.responses is None):
            raise ValueError("give either [study], to collect answers, or [responses], to import them")
        if self.train:
            check_transfers(self.train, self.transfer)
        elif self.transfer:
            raise ValueError("[[transfer]] needs a [train] section")
        return self
