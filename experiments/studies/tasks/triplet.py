"""Triplets: which of three is the odd one out? The task of THINGS."""

import math
import random
from collections.abc import Hashable, Sequence
from typing import Annotated, Literal

from pydantic import Field

from experiments.datasets.errors import InputError
from experiments.studies.adaptive.holdout import is_held_out
from experiments.studies.balance import shuffled
from experiments.studies.catalogue import Catalogue
from experiments.studies.observers import Observer, appearance
from experiments.studies.tasks.base import Task, numbered, require_different
from experiments.studies.trials import Option, Picture, Screen, Trial

ADAPTIVE_SIZES = range(10, 20_001)
USUAL_FEATURES = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
THINGS_RULE = {
    "limits": [{"under_ms": 800, "over_share": 0.25}, {"under_ms": 1100, "over_share": 0.5}],
    "stretch": 20,
    "stretches": 5,
}


class Triplet(Task):
    title = "Odd one out"
    typical_rt_ms = 2800
    fewest_catch_trials = 8
    has_right_choices = False
    default_wording = {
        "prompt": "Which is the odd one out?",
        "instructions": "You will see three pictures. Choose the one that is least like the other two.",
    }
    quality_preset = {"fast_guessing": THINGS_RULE, "response_bias": {"max_share": 0.8}}

    task: Literal["triplet"] = "triplet"
    practice_trials: int = Field(4, ge=0, le=100)
    shared_share: float = Field(0.1, ge=0, le=1)
    """The share of trials that are the same triplets again. They give the noise ceiling."""
    random_share: float = Field(0.1, ge=0.05, le=0.5)
    """With adaptive sampling, the share of triplets that stays random, for evaluation."""
    start_from: Annotated[str, Field(pattern=r"^([A-Za-z0-9][\w.+-]*)?$", max_length=80)] = USUAL_FEATURES
    """With adaptive sampling, the pretrained model whose features it may use. Empty for none."""

    @property
    def image_columns(self) -> Sequence[str]:
        return ("first", "second", "third")

    @property
    def _anchors(self) -> int:
        """How many of the three pictures cannot be chosen."""
        return 0

    @property
    def is_anchored(self) -> bool:
        return bool(self._anchors)

    @property
    def features_from(self) -> str:
        return self.start_from if self.sampling == "adaptive" else ""

    def first_marks(self, trials: Sequence[Trial], seed: int) -> Sequence[str]:
        if self.sampling != "adaptive":
            return super().first_marks(trials, seed)
        held_out = is_held_out([trial.judged for trial in trials], self.random_share, seed)
        return ["random" if is_random else "fallback" for is_random in held_out]

    def replays_first_round(self, number: int) -> bool:
        return int(number * self.shared_share) > int((number - 1) * self.shared_share)

    def check(self, catalogue: Catalogue) -> None:
        catalogue.require_images(3, self.task)
        if self.sampling == "adaptive" and len(catalogue.stimuli) not in ADAPTIVE_SIZES:
            raise InputError(
                f"study.sampling: adaptive triplets take {ADAPTIVE_SIZES[0]} to {ADAPTIVE_SIZES[-1]:,} images"
            )

    def plan_round(self, catalogue: Catalogue, rng: random.Random) -> list[Trial]:
        order = shuffled(range(len(catalogue.stimuli)), rng)
        triplets = [order[start : start + 3] for start in range(0, len(order), 3)]
        while len(triplets[-1]) < 3:
            triplets[-1].append(catalogue.unlike(triplets[-1], rng))
        return [Trial(shuffled(triplet, rng)) for triplet in triplets]

    def trial_of(self, images: list[int], catalogue: Catalogue, rng: random.Random) -> Trial:
        require_different(images)
        return Trial(images)

    def catch(self, number: int, catalogue: Catalogue, rng: random.Random) -> Trial:
        twin = catalogue.unlike([], rng)
        images = [twin, twin]
        images.insert(number % 3, catalogue.unlike([twin], rng))
        return Trial(images, str(number % 3 + 1))

    def choices(self, trial: Trial) -> Sequence[str]:
        return numbered(3 - self._anchors)

    def screen(self, trial: Trial, pictures: Sequence[Picture], words: dict[str, str]) -> Screen:
        options = zip(self.choices(trial), pictures[self._anchors :], strict=True)
        return Screen(
            pictures[: self._anchors], [Option(number, number, picture=picture) for number, picture in options]
        )

    def repeat(self, trial: Trial, rng: random.Random) -> Trial:
        anchors, options = trial.images[: self._anchors], trial.images[self._anchors :]
        shift = rng.randrange(1, len(options))
        return trial._replace(images=[*anchors, *options[shift:], *options[:shift]])

    def meaning(self, trial: Trial, response: str) -> Hashable:
        return trial.images[self._anchors + int(response) - 1]

    def simulate(self, trial: Trial, catalogue: Catalogue, observer: Observer) -> tuple[str, float]:
        if trial.expected:
            clear = trial._replace(role="catch")
            return super().simulate(clear, catalogue, observer)
        points = [appearance(catalogue.stimuli[image]) for image in trial.judged]
        (nearest, answer), (second, _), *_ = sorted(zip(self._distances(points), self.choices(trial), strict=True))
        difficulty = self.difficulty(trial, catalogue) + 1 - (second - nearest)
        clarity, rt_ms = observer.decide(difficulty, self.typical_rt_ms)
        return (answer if observer.rng.random() < clarity else observer.rng.choice(self.choices(trial))), rt_ms

    def _distances(self, points: list[tuple[float, ...]]) -> list[float]:
        """For each answer, the distance within the pair that it calls similar."""
        first, second, third = points
        return [math.dist(second, third), math.dist(first, third), math.dist(first, second)]
