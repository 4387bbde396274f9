"""Reaction times as compact arrays: about 30 bytes a trial, so that millions fit in memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.batches import Batch


class TimedTrials(NamedTuple):
    judged: NDArray[np.int32]
    """The stimuli of all trials, end to end."""
    sizes: NDArray[np.int32]
    """How many of those each trial has."""
    participants: NDArray[np.int32]
    contexts: NDArray[np.int32]
    rt_ms: NDArray[np.float64]

    def where(self, chosen: NDArray[np.bool_]) -> "TimedTrials":
        return TimedTrials(
            self.judged[np.repeat(chosen, self.sizes)],
            self.sizes[chosen],
            self.participants[chosen],
            self.contexts[chosen],
            self.rt_ms[chosen],
        )

    def sums(self, values: NDArray[np.float64], stimuli: int) -> NDArray[np.float64]:
        """For each stimulus, the sum of a value of the trials that judged it."""
        return np.asarray(np.bincount(self.judged, np.repeat(values, self.sizes), stimuli), dtype=np.float64)


class RtLog:
    def __init__(self) -> None:
        self._judged, self._sizes, self._participants, self._contexts = (array("i") for _ in range(4))
        self._rt_ms, self._held_out = array("d"), array("b")
        self._context_codes: dict[tuple[Any, ...], int] = defaultdict(count().__next__)

    def add(self, batch: Batch, participants: Iterable[int]) -> None:
        timed = batch.numbers("rt_ms") > 0
        contexts = zip(batch["condition"], batch["perturbation"], batch["level"], batch["kind"], strict=True)
        self._judged.frombytes(batch.judged[np.repeat(timed, batch.sizes)].tobytes())
        self._sizes.frombytes(batch.sizes[timed].tobytes())
        self._participants.extend(compress(participants, timed))
        self._contexts.extend(map(self._context_codes.__getitem__, compress(contexts, timed)))
        self._rt_ms.extend(compress(batch["rt_ms"], timed))
        self._held_out.extend([split not in ("", "train") for split in compress(batch["split"], timed)])

    def everything(self) -> TimedTrials:
        columns = (self._judged, self._sizes, self._participants, self._contexts, self._rt_ms)
        return TimedTrials(*map(np.asarray, columns))

    def training(self, in_training: NDArray[np.bool_]) -> TimedTrials:
        """The trials that judge training stimuli alone, and are not held out themselves."""
        timed = self.everything()
        if not len(timed.sizes):
            return timed
        pure = np.logical_and.reduceat(in_training[timed.judged], np.cumsum(timed.sizes) - timed.sizes)
        return timed.where(pure & ~np.asarray(self._held_out, dtype=bool))
