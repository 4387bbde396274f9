"""Seeded train, validation and test splits that keep groups whole and classes balanced."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from experiments.datasets.errors import InputError
from experiments.datasets.records import SPLITS, Stimulus


def assign_splits(
    stimuli: Sequence[Stimulus], seed: int, val_share: float, test_share: float, classmates: int = 1
) -> list[Stimulus]:
    """Give every stimulus a split.

    Splits that the user gave stay. If those lack a validation or test split, it is taken from
    their training split. Images of one group, and identical files, stay together. A class enters
    a split with at least `classmates` images, for tasks that show several of one class.
    """
    _refuse_straddling_groups(stimuli)
    shares = {"train": 1 - val_share - test_share, "val": val_share, "test": test_share}
    splits = [stimulus.split for stimulus in stimuli]
    units = _units(stimuli)
    rng = random.Random(seed)

    def deal(dealt: list[list[int]], targets: dict[str, float]) -> None:
        for unit, split in _deal(dealt, stimuli, targets, classmates, rng):
            for member in unit:
                splits[member] = split

    undecided = []
    for unit in units:
        given = [splits[member] for member in unit if splits[member]]
        if not given:
            undecided.append(unit)
        for member in unit if given else ():
            splits[member] = splits[member] or given[0]
    deal(undecided, shares)

    lacking = {split: shares[split] for split in ("val", "test") if split not in splits}
    if lacking and len(undecided) < len(units):
        training = [unit for unit in units if all(splits[member] == "train" for member in unit)]
        deal(training, {"train": 1 - sum(lacking.values()), **lacking})
    return [replace(stimulus, split=split) for stimulus, split in zip(stimuli, splits, strict=True)]


def _refuse_straddling_groups(stimuli: Sequence[Stimulus]) -> None:
    first: dict[str, Stimulus] = {}
    for stimulus in stimuli:
        if stimulus.group and stimulus.split:
            other = first.setdefault(stimulus.group, stimulus)
            if other.split != stimulus.split:
                raise InputError(
                    f"group {stimulus.group!r} is in two splits: {other.image!r} is in {other.split} "
                    f"and {stimulus.image!r} is in {stimulus.split}"
                )


def _units(stimuli: Sequence[Stimulus]) -> list[list[int]]:
    """The sets of stimuli that are linked by a group or by identical content, in order of name."""
    parent = list(range(len(stimuli)))

    def root(member: int) -> int:
        while parent[member] != member:
            parent[member] = parent[parent[member]]
            member = parent[member]
        return member

    first_with: dict[tuple[str, str], int] = {}
    for member, stimulus in enumerate(stimuli):
        for link in (("file", stimulus.file), ("group", stimulus.group)):
            if link[1]:
                parent[root(member)] = root(first_with.setdefault(link, member))
    units = defaultdict(list)
    for member in sorted(range(len(stimuli)), key=lambda member: stimuli[member].image):
        units[root(member)].append(member)
    return list(units.values())


def _deal(
    units: list[list[int]], stimuli: Sequence[Stimulus], shares: dict[str, float], classmates: int, rng: random.Random
) -> list[tuple[list[int], str]]:
    """Class by class, each unit goes to the split that is furthest below its share."""
    by_class = defaultdict(list)
    for unit in units:
        labels = {stimuli[member].label for member in unit}
        by_class[labels.pop() if len(labels) == 1 else ""].append(unit)

    dealt = []
    counts: Counter[str] = Counter()
    for _, members in sorted(by_class.items()):
        rng.shuffle(members)
        for position, unit in enumerate(_bundles(members, classmates)):
            total = counts.total() + len(unit)
            shortfall = {split: shares[split] * total - counts[split] for split in SPLITS if split in shares}
            # A class that the model never trains on could only ever be got wrong.
            split = "train" if position == 0 else max(shortfall, key=shortfall.__getitem__)
            counts[split] += len(unit)
            dealt.append((unit, split))
    return dealt


def _bundles(units: list[list[int]], size: int) -> list[list[int]]:
    bundles: list[list[int]] = [[]]
    for unit in units:
        if len(bundles[-1]) >= size:
            bundles.append([])
        bundles[-1].extend(unit)
    if len(bundles) > 1 and len(bundles[-1]) < size:
        bundles[0].extend(bundles.pop())
    return bundles
