"""A study's stimuli, arranged for building trials."""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.records import Stimulus


class Shelf:
    """The stimuli of one split, by class. A trial takes all of its stimuli from one shelf."""

    def __init__(self, split: str, by_class: dict[str, list[int]]) -> None:
        self.split = split
        self.by_class = by_class
        self.classes = sorted(by_class)
        self.size = sum(map(len, by_class.values()))

    def classmates(self, label: str, count: int, rng: random.Random, besides: int | None = None) -> list[int]:
        """Up to `count` stimuli of this class."""
        members = self.by_class[label]
        return [at for at in rng.sample(members, min(count + 1, len(members))) if at != besides][:count]

    def strangers(self, label: str, count: int, rng: random.Random) -> list[int]:
        """Up to `count` stimuli of other classes, from as many different classes as there are."""
        drawn = rng.sample(self.classes, min(count + 1, len(self.classes)))
        others = [other for other in drawn if other != label][:count]
        if len(others) == count:
            return [rng.choice(self.by_class[other]) for other in others]
        offers = [self.classmates(other, count, rng) for other in others]
        chosen = [offer[rank] for rank in range(count) for offer in offers if rank < len(offer)][:count]
        return rng.sample(chosen, len(chosen))


class Catalogue:
    def __init__(self, stimuli: Sequence[Stimulus]) -> None:
        self.stimuli = stimuli

    def label(self, position: int | None) -> str:
        return "" if position is None else self.stimuli[position].label

    @cached_property
    def classes(self) -> list[str]:
        return sorted({stimulus.label for stimulus in self.stimuli})

    @cached_property
    def shelves(self) -> dict[str, Shelf]:
        grouped: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position, stimulus in enumerate(self.stimuli):
            grouped[stimulus.split][stimulus.label].append(position)
        return {split: Shelf(split, dict(by_class)) for split, by_class in sorted(grouped.items())}

    def shelf_of(self, position: int) -> Shelf:
        return self.shelves[self.stimuli[position].split]

    def unlike(self, taken: Collection[int], rng: random.Random) -> int:
        """A stimulus whose pixels differ from those taken. `require_images` makes sure that there is one."""
        files = {self.stimuli[position].file for position in taken}
        while self.stimuli[position := rng.randrange(len(self.stimuli))].file in files:
            pass
        return position

    def require_images(self, count: int, task: str) -> None:
        if len({stimulus.file for stimulus in self.stimuli}) < count:
            raise InputError(f"stimuli.images: the {task} task needs at least {count} different images")

    def require_classes(self, task: str) -> None:
        if unlabelled := [repr(stimulus.image) for stimulus in self.stimuli if not stimulus.label]:
            raise InputError(
                f"stimuli.images: the {task} task needs a class for every image, but there is no label for "
                f"{first_few(unlabelled, 3)}; use a folder for each class, or a table with a `label` column"
            )
        if len(self.classes) < 2:
            raise InputError(f"stimuli: the {task} task needs at least two classes")
