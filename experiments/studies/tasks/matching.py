"""Matching: which candidate belongs with the references, or which does not? The task of Psych-ImageNet."""

import random
from collections.abc import Hashable, Sequence
from typing import Literal

from pydantic import Field

from experiments.datasets.errors import InputError
from experiments.studies.balance import bag, evenly, interleaved
from experiments.studies.catalogue import Catalogue
from experiments.studies.design import Share
from experiments.studies.tasks.base import Task, numbered
from experiments.studies.trials import Option, Picture, Screen, Trial

NONE = "none"
WORDING = {
    "match": {
        "prompt": "Which one belongs with the top row?",
        "instructions": "Look at the top row. Then choose the picture below that shows the same kind of thing.",
    },
    "odd": {
        "prompt": "Which one does not belong with the top row?",
        "instructions": "Look at the top row. Then choose the picture below that shows another kind of thing.",
    },
}


class Matching(Task):
    """The target is the first reference in the `match` variant, and a candidate in the `odd` one."""

    title = "Matching to a reference"
    typical_rt_ms = 2500
    quality_preset = {
        "fast_guessing": {"limits": [{"under_ms": 600, "over_share": 0.25}]},
        "accuracy": {"min_trials": 20},
    }

    task: Literal["matching"] = "matching"
    variant: Literal["match", "odd"] = "match"
    references: int = Field(1, ge=1, le=8)
    candidates: int = Field(5, ge=2, le=8)
    none_share: float = Field(0.5, ge=0, lt=1)
    """The share of trials in which "none" is right. With 0 that answer is not offered."""
    trials_per_participant: int = Field(25, ge=1, le=5000)
    stimulus_px: int = Field(200, ge=32, le=2000)
    practice_trials: int = Field(4, ge=0, le=100)
    practice_pass: Share = 0.5

    @property
    def words(self) -> dict[str, str]:
        own = WORDING[self.variant].copy()
        if self.none_share:
            own["instructions"] += " Sometimes there is no such picture."
        return super().words | own | self.wording

    @property
    def image_columns(self) -> Sequence[str]:
        return [f"reference{n}" for n in numbered(self.references)] + [
            f"candidate{n}" for n in numbered(self.candidates)
        ]

    @property
    def classmates(self) -> int:
        return self.references + (1 if self.variant == "match" else self.candidates)

    def check(self, catalogue: Catalogue) -> None:
        catalogue.require_classes(self.task)
        if self.trial_list:
            return
        strangers = self.candidates - (not self.none_share) if self.variant == "match" else 1
        for shelf in catalogue.shelves.values():
            for label, members in shelf.by_class.items():
                if len(members) < self.classmates or shelf.size - len(members) < strangers:
                    raise InputError(
                        f"study: a trial needs {self.classmates} images of one class and {strangers} of others, but "
                        f"the {shelf.split} split has {len(members)} of {label!r} and {shelf.size - len(members)} of "
                        "others; add images, show fewer, or give the splits in the stimulus table"
                    )

    def plan_round(self, catalogue: Catalogue, rng: random.Random) -> list[Trial]:
        is_none, places = evenly(self.none_share, rng), bag(range(self.candidates), rng)
        return [
            self._trial(target, None if next(is_none) else next(places), catalogue, rng)
            for target in interleaved(range(len(catalogue.stimuli)), catalogue.label, rng)
        ]

    def _trial(self, target: int, place: int | None, catalogue: Catalogue, rng: random.Random) -> Trial:
        shelf, label = catalogue.shelf_of(target), catalogue.label(target)
        if self.variant == "match":
            right, *companions = shelf.classmates(label, self.references, rng, besides=target)
            references = [target, *companions]
            candidates = shelf.strangers(label, self.candidates - (place is not None), rng)
        else:
            right = target
            if place is not None:
                label = catalogue.label(*shelf.strangers(label, 1, rng))
            company = shelf.classmates(label, self.references + self.candidates - 1, rng, besides=target)
            references, candidates = company[: self.references], company[self.references :]
        if len(candidates) < self.candidates:
            candidates.insert(rng.randrange(self.candidates) if place is None else place, right)
        return Trial(references + candidates, NONE if place is None else str(place + 1), target)

    def trial_of(self, images: list[int], catalogue: Catalogue, rng: random.Random) -> Trial:
        references, candidates = images[: self.references], images[self.references :]
        label, *others = {catalogue.label(image) for image in references}
        if others:
            raise ValueError("the references are of different classes")
        right = [
            at for at, image in enumerate(candidates) if (catalogue.label(image) == label) == (self.variant == "match")
        ]
        if len(right) > 1 or not (right or self.none_share):
            raise ValueError(f"{len(right)} candidates are right")
        target = references[0] if self.variant == "match" else candidates[right[0] if right else 0]
        return Trial(images, str(right[0] + 1) if right else NONE, target)

    def catch(self, number: int, catalogue: Catalogue, rng: random.Random) -> Trial:
        image, place = rng.randrange(len(catalogue.stimuli)), number % self.candidates
        right, wrong = (image, None) if self.variant == "match" else (None, image)
        candidates = [right if at == place else wrong for at in range(self.candidates)]
        return Trial([*[image] * self.references, *candidates], str(place + 1), image)

    def choices(self, trial: Trial) -> Sequence[str]:
        return numbered(self.candidates) + ((NONE,) if self.none_share else ())

    def screen(self, trial: Trial, pictures: Sequence[Picture], words: dict[str, str]) -> Screen:
        candidates = zip(numbered(self.candidates), pictures[self.references :], strict=True)
        options = [Option(number, number, picture=picture) for number, picture in candidates]
        return Screen(pictures[: self.references], options + [Option(NONE, "0", words[NONE])] * bool(self.none_share))

    def kind_of(self, trial: Trial) -> str:
        return NONE if trial.expected == NONE else ""

    def repeat(self, trial: Trial, rng: random.Random) -> Trial:
        shift = rng.randrange(1, self.candidates)
        references, candidates = trial.images[: self.references], trial.images[self.references :]
        expected = NONE if trial.expected == NONE else str((int(trial.expected) - 1 - shift) % self.candidates + 1)
        return trial._replace(images=[*references, *candidates[shift:], *candidates[:shift]], expected=expected)

    def meaning(self, trial: Trial, response: str) -> Hashable:
        return NONE if response == NONE else trial.images[self.references + int(response) - 1]
