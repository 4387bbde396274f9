"""2AFC: do two pictures belong to the same class? The task of Psych-Omniglot."""

import random
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from experiments.datasets.errors import InputError
from experiments.datasets.sections import require_distinct
from experiments.studies.balance import evenly, interleaved, shuffled
from experiments.studies.catalogue import Catalogue, Shelf
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Option, Picture, Screen, Trial

Key = Annotated[str, Field(pattern="^[a-z0-9]$")]
ANSWERS = ("same", "different")


class SameDifferent(Task):
    title = "Same or different"
    typical_rt_ms = 850
    fewest_catch_trials = 6
    default_wording = {
        "prompt": "Same or different?",
        "instructions": (
            "You will see two pictures side by side. Decide whether they show the same thing or different "
            "things. Two pictures of the same thing need not look exactly alike."
        ),
    }
    quality_preset = {"fast_guessing": {"limits": [{"under_ms": 300, "over_share": 0.25}]}}

    task: Literal["2afc"] = "2afc"
    same_share: float = Field(0.5, gt=0, lt=1)
    answer_keys: Annotated[list[Key], Field(min_length=2, max_length=2), AfterValidator(require_distinct)] = ["f", "j"]
    rt_max_ms: float = Field(10_000, ge=100)

    @property
    def image_columns(self) -> Sequence[str]:
        return ("left", "right")

    @property
    def classmates(self) -> int:
        return 2

    def check(self, catalogue: Catalogue) -> None:
        catalogue.require_classes(self.task)
        if self.trial_list:
            return
        shelves = catalogue.shelves.values()
        if all(shelf.size == len(shelf.classes) for shelf in shelves):
            raise InputError("stimuli: no class has two images in one split, so no pair could be 'same'")
        for shelf in shelves:
            if shelf.size < 2:
                raise InputError(f"stimuli: the {shelf.split} split has one image, and a pair needs two")

    def plan_round(self, catalogue: Catalogue, rng: random.Random) -> list[Trial]:
        trials = [
            self.trial_of(shuffled(pair, rng), catalogue, rng)
            for shelf in catalogue.shelves.values()
            for pair in self._pairs(shelf, catalogue, rng)
        ]
        return interleaved(trials, lambda trial: trial.expected, rng)

    def _pairs(self, shelf: Shelf, catalogue: Catalogue, rng: random.Random) -> Iterator[Sequence[int]]:
        couples: list[tuple[int, int]] = []
        singles: list[int] = []
        for members in (shuffled(members, rng) for members in shelf.by_class.values()):
            singles += members[len(members) // 2 * 2 :]
            couples += zip(members[::2], members[1::2], strict=False)
        # Images without a classmate can only be "different", so more of the rest must be "same".
        share = min(1, self.same_share * shelf.size / max(2 * len(couples), 1))
        for couple, stays in zip(shuffled(couples, rng), evenly(share, rng), strict=False):
            if stays or len(shelf.classes) == 1:
                yield couple
            else:
                singles += couple

        waiting: list[int] = []  # all of one class
        for image in shuffled(singles, rng):
            if waiting and catalogue.label(waiting[-1]) != catalogue.label(image):
                yield waiting.pop(), image
            else:
                waiting.append(image)
        for image in waiting:
            label = catalogue.label(image)
            yield image, *(shelf.strangers(label, 1, rng) or shelf.classmates(label, 1, rng, besides=image))

    def trial_of(self, images: list[int], catalogue: Catalogue, rng: random.Random) -> Trial:
        left, right = map(catalogue.label, images)
        return Trial(images, "same" if left == right else "different")

    def catch(self, number: int, catalogue: Catalogue, rng: random.Random) -> Trial:
        image = rng.randrange(len(catalogue.stimuli))
        return Trial(shuffled([image, None], rng), "different") if number % 2 else Trial([image, image], "same")

    def choices(self, trial: Trial) -> Sequence[str]:
        return ANSWERS

    def screen(self, trial: Trial, pictures: Sequence[Picture], words: dict[str, str]) -> Screen:
        return Screen(
            pictures,
            [Option(answer, key, words[answer]) for answer, key in zip(ANSWERS, self.answer_keys, strict=True)],
        )

    def kind_of(self, trial: Trial) -> str:
        return trial.expected

    def repeat(self, trial: Trial, rng: random.Random) -> Trial:
        return trial._replace(images=trial.images[::-1])
