"""Random orders in which every stretch is balanced, so that any run of trials can go to one person."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def shuffled(items: Iterable[T], rng: random.Random) -> list[T]:
    mixed = list(items)
    rng.shuffle(mixed)
    return mixed


def bag(values: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Endless draws, in which each value comes once before any comes again."""
    while True:
        yield from shuffled(values, rng)


def evenly(share: float, rng: random.Random) -> Iterator[bool]:
    """Endless yes-or-no draws, never a whole draw away from `share` of yes."""
    credit = rng.random()
    while True:
        credit += share
        yield credit >= 1
        credit %= 1


def interleaved(items: Iterable[T], key: Callable[[T], Hashable], rng: random.Random) -> list[T]:
    """Shuffled, with the items of each key spread evenly from start to end."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return spread([shuffled(group, rng) for group in groups.values()], rng)


def spread(groups: Iterable[Sequence[T]], rng: random.Random) -> list[T]:
    """Merged so that each group, in its own order, runs evenly from start to end."""
    placed = [((rank + rng.random()) / len(group), item) for group in groups for rank, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]
