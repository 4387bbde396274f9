"""Naming: a brief, masked picture, then a choice of class. The defaults follow Geirhos et al. (2019)."""

import random
import string
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from experiments.studies.balance import interleaved
from experiments.studies.catalogue import Catalogue
from experiments.studies.design import Duration, Share
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Option, Picture, Screen, Trial

KEYS = "123456789" + string.ascii_lowercase


class Naming(Task):
    title = "Naming a brief picture"
    typical_rt_ms = 1300
    default_wording = {
        "prompt": "What was it?",
        "instructions": "A picture will appear for a moment. Choose what it showed. If you are unsure, guess.",
    }
    quality_preset = {
        "fast_guessing": {"limits": [{"under_ms": 400, "over_share": 0.25}]},
        "accuracy": {"min_trials": 20},
    }

    task: Literal["naming"] = "naming"
    max_choices: int = Field(16, ge=2, le=len(KEYS))
    """With more classes than this, each trial offers the right one and a sample of the others."""
    fixation_ms: Duration = 300
    exposure_ms: Duration = 200
    mask_ms: Duration = 200
    rt_max_ms: float = Field(10_000, ge=100)
    practice_pass: Share = 0.5

    @property
    def image_columns(self) -> Sequence[str]:
        return ("image",)

    def check(self, catalogue: Catalogue) -> None:
        catalogue.require_classes(self.task)

    def plan_round(self, catalogue: Catalogue, rng: random.Random) -> list[Trial]:
        order = interleaved(range(len(catalogue.stimuli)), catalogue.label, rng)
        return [self.trial_of([image], catalogue, rng) for image in order]

    def trial_of(self, images: list[int], catalogue: Catalogue, rng: random.Random) -> Trial:
        label = catalogue.label(images[0])
        return Trial(images, label, choices=self._offer(label, catalogue, rng))

    def _offer(self, label: str, catalogue: Catalogue, rng: random.Random) -> list[str]:
        if len(catalogue.classes) <= self.max_choices:
            return catalogue.classes
        others = [other for other in rng.sample(catalogue.classes, self.max_choices) if other != label]
        return sorted([label, *others[: self.max_choices - 1]])

    def catch(self, number: int, catalogue: Catalogue, rng: random.Random) -> Trial:
        """An instruction in place of the picture, since no picture is sure to be easy."""
        label = catalogue.classes[number % len(catalogue.classes)]
        return Trial([None], label, choices=self._offer(label, catalogue, rng))

    def choices(self, trial: Trial) -> Sequence[str]:
        return trial.choices

    def screen(self, trial: Trial, pictures: Sequence[Picture], words: dict[str, str]) -> Screen:
        options = [Option(label, key, label) for label, key in zip(trial.choices, KEYS, strict=False)]
        if trial.judged:
            return Screen(pictures, options)
        return Screen([], options, words["attention_check"].replace("{answer}", trial.expected))
