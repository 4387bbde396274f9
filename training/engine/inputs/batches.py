"""Which rows go together, and what every kind of input offers."""

from typing import Protocol

import torch
from torch import Tensor

DRAWS = 8
WIDTH_JITTER = 0.15


class Inputs(Protocol):
    def batch(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        """These rows of the dataset, on the device.

        `draws` are `DRAWS` uniform numbers for each row, which decide its augmentation. A row thus looks the same
        however its batch is divided among passes and processes.
        """


def training_batches(rows: Tensor, count: int, widths: Tensor | None, generator: torch.Generator) -> list[Tensor]:
    """One epoch. Lines go with others of about their width, which saves computing on padding."""
    if widths is None:
        return list(rows[torch.randperm(len(rows), generator=generator)].tensor_split(count))
    rough_widths = widths[rows] * (1 + WIDTH_JITTER * torch.rand(len(rows), generator=generator))
    batches = rows[rough_widths.argsort(stable=True)].tensor_split(count)
    return [batches[at] for at in torch.randperm(count, generator=generator)]


def testing_batches(rows: Tensor, size: int, widths: Tensor | None) -> list[Tensor]:
    """Only lines of one width share a batch, so that no score depends on a line's company."""
    groups = [rows] if widths is None else [rows[widths[rows] == width] for width in widths[rows].unique()]
    return [batch for group in groups for batch in group.split(size)]
