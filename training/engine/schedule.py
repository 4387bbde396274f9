"""What each step of a run gets. All of it follows from the seed and the step's number.

That is what pairs the arms, and lets a run resume in the middle of an epoch.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from training.engine.inputs.batches import DRAWS, training_batches

WARMUP_SHARE = 0.1
LOWEST_SHARE = 0.01
BATCHES, AUGMENTATION, DROPOUT = range(3)


def batches_per_pass(rows: int, batch_size: int) -> int:
    """Batches are of nearly equal size: a last batch of one would break batch norm."""
    return max(1, min(math.ceil(rows / batch_size), rows // 2))


@dataclass(frozen=True)
class Schedule:
    rows: Tensor
    widths: Tensor | None
    epochs: int
    batch_size: int
    max_steps: int | None
    augment: bool
    seed: tuple[int, ...]
    epoch_steps: int | None = None
    """Where an epoch is not one pass over the rows."""
    restart_epochs: int | None = None

    @cached_property
    def per_pass(self) -> int:
        return batches_per_pass(len(self.rows), self.batch_size)

    @property
    def per_epoch(self) -> int:
        return self.epoch_steps or self.per_pass

    @cached_property
    def steps(self) -> int:
        return int(min(self.epochs * self.per_epoch, self.max_steps or math.inf))

    def _seed(self, *purpose: int) -> int:
        return int(np.random.SeedSequence([*self.seed, *purpose]).generate_state(1)[0])

    def after(self, done: int) -> Iterator[tuple[int, Tensor, Tensor | None]]:
        """The remaining steps, from 1: each one's number, rows and augmentation."""
        batches: list[Tensor] = []
        for step in range(done, self.steps):
            passes, place = divmod(step, self.per_pass)
            if place == 0 or not batches:
                order = torch.Generator().manual_seed(self._seed(BATCHES, passes))
                batches = training_batches(self.rows, self.per_pass, self.widths, order)
            draws = None
            if self.augment:
                generator = torch.Generator().manual_seed(self._seed(AUGMENTATION, step))
                draws = torch.rand(len(batches[place]), DRAWS, generator=generator)
            yield step + 1, batches[place], draws

    def dropout_seed(self, step: int, rank: int) -> int:
        return self._seed(DROPOUT, step, rank)

    def rate_factor(self, step: int) -> float:
        """A warm-up, then a cosine decay. With restarts there is no warm-up, and the rate changes once an epoch."""
        if self.restart_epochs:
            share = (step - 1) // self.per_epoch % self.restart_epochs / self.restart_epochs
            return LOWEST_SHARE + (1 - LOWEST_SHARE) * 0.5 * (1 + math.cos(math.pi * share))
        warmup = math.ceil(WARMUP_SHARE * self.steps)
        if step <= warmup:
            return step / warmup
        return 0.5 * (1 + math.cos(math.pi * (step - warmup) / (self.steps + 1 - warmup)))
