"""Trials a few thousand at a time, column by column. That is several times faster than row by row."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.records import Trial

TRIALS_PER_BATCH = 2500
NO_IMAGE = -1


class Batch:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        self._columns = dict(zip(Trial._fields, zip(*trials, strict=True), strict=True))

    def __getitem__(self, field: str) -> tuple[Any, ...]:
        return self._columns[field]

    def numbers(self, field: str) -> NDArray[np.float64]:
        """NaN for None."""
        return np.array(self[field], dtype=np.float64)

    @cached_property
    def images(self) -> NDArray[np.intp]:
        """Trials × image columns."""
        return np.nan_to_num(self.numbers("images"), nan=NO_IMAGE).astype(np.intp)

    @cached_property
    def judged(self) -> NDArray[np.int32]:
        """The stimuli of all trials, end to end."""
        return np.fromiter(chain.from_iterable(self["judged"]), np.int32)

    @cached_property
    def sizes(self) -> NDArray[np.int32]:
        return np.fromiter(map(len, self["judged"]), np.int32)


def batches(trials: Iterable[Trial]) -> Iterator[Batch]:
    remaining = iter(trials)
    while some := list(islice(remaining, TRIALS_PER_BATCH)):
        yield Batch(some)
