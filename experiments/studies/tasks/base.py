"""The interface of a task. docs/extending.md shows how to add one."""

import random
import statistics
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import ClassVar

from experiments.studies.catalogue import Catalogue
from experiments.studies.design import Design
from experiments.studies.observers import CATCH_DIFFICULTY, STRAIN, Observer, stimulus_difficulty
from experiments.studies.trials import Picture, Screen, Trial


class Task(Design):
    """A design, with the keys and behaviour of one task."""

    title: ClassVar[str]
    """In the dashboard's menu."""
    typical_rt_ms: ClassVar[float]
    """Of simulated participants."""

    @property
    @abstractmethod
    def image_columns(self) -> Sequence[str]:
        """The names of a trial's images, in datasets and trial lists."""

    @property
    def classmates(self) -> int:
        """How many images of one class a trial may show."""
        return 1

    @property
    def expected_rt_ms(self) -> float:
        """For estimating a session's length."""
        return self.typical_rt_ms

    @property
    def features_from(self) -> str:
        """The pretrained model that adaptive sampling may start from, if any."""
        return ""

    def first_marks(self, trials: Sequence[Trial], seed: int) -> Sequence[str]:
        """The `sampling` of planned trials, before anything adapts them."""
        return [{"even": "", "adaptive": "fallback", "staircase": "staircase"}[self.sampling]] * len(trials)

    def replays_first_round(self, number: int) -> bool:
        """Whether this round asks the first round's questions again, of other people."""
        return False

    @abstractmethod
    def check(self, catalogue: Catalogue) -> None:
        """Raise InputError if no trials can be built from these stimuli."""

    @abstractmethod
    def plan_round(self, catalogue: Catalogue, rng: random.Random) -> list[Trial]:
        """Trials that judge every stimulus once, in an order of which any stretch is balanced."""

    @abstractmethod
    def trial_of(self, images: list[int], catalogue: Catalogue, rng: random.Random) -> Trial:
        """The trial that shows these images. Raises ValueError if they make none."""

    @abstractmethod
    def catch(self, number: int, catalogue: Catalogue, rng: random.Random) -> Trial:
        """A trial that anybody who looks gets right. Successive numbers have different answers."""

    @abstractmethod
    def choices(self, trial: Trial) -> Sequence[str]:
        """The possible answers; none if the answer is typed."""

    @abstractmethod
    def screen(self, trial: Trial, pictures: Sequence[Picture], words: dict[str, str]) -> Screen:
        """Lay out the trial's pictures and answers."""

    def made_picture(self, trial: Trial) -> Picture:
        """What stands where a trial has None among its images."""
        return Picture("noise", "0")

    def pictures(self, trial: Trial, catalogue: Catalogue) -> list[Picture]:
        return [
            self.made_picture(trial)
            if image is None
            else Picture("stimulus", catalogue.stimuli[image].file, trial.perturbation, trial.level)
            for image in trial.images
        ]

    def score(self, expected: str, response: str) -> float | None:
        return float(response == expected) if expected else None

    def question(self, trial: Trial) -> Hashable:
        """Equal for two trials if the answer to one gives away the other."""
        return frozenset(trial.judged)

    def kind_of(self, trial: Trial) -> str:
        """Kinds of trial that take different times for reasons other than their images."""
        return ""

    def repeat(self, trial: Trial, rng: random.Random) -> Trial:
        """The same question again, rearranged where the task allows."""
        return trial

    def meaning(self, trial: Trial, response: str) -> Hashable:
        """An answer, apart from where on the screen it stood."""
        return response

    def simulate(self, trial: Trial, catalogue: Catalogue, observer: Observer) -> tuple[str, float]:
        """A careful observer's answer and RT."""
        clarity, rt_ms = observer.decide(self.difficulty(trial, catalogue), self.typical_rt_ms)
        sees = observer.rng.random() < clarity
        return (trial.expected if sees else observer.rng.choice(self.choices(trial))), rt_ms

    def difficulty(self, trial: Trial, catalogue: Catalogue) -> float:
        if trial.role == "catch" or not trial.judged:
            return CATCH_DIFFICULTY
        strain = STRAIN[trial.perturbation](trial.level) if trial.perturbation else 0
        return strain + statistics.fmean(stimulus_difficulty(catalogue.stimuli[at].file) for at in trial.judged)


def numbered(count: int) -> tuple[str, ...]:
    """The answers that name one of `count` pictures."""
    return tuple("123456789"[:count])


def require_different(images: Sequence[int]) -> None:
    if len(set(images)) < len(images):
        raise ValueError("an image is there twice")
