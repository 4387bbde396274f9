"""A learner's scores on held-out rows."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from training.engine.inputs.batches import testing_batches
from training.engine.lanes import in_passes
from training.engine.learner import Learner
from training.engine.memory import MicroBatch
from training.engine.problems.problem import Marks
from training.engine.scores import Measurement


class Scores(NamedTuple):
    values: list[dict[str, float]]
    """For each member."""
    counts: dict[str, float]
    """Of the images, characters or words behind each measure."""
    answers: dict[int, list[str]]
    """By row, each member's. Only in the final test."""
    measurement: Measurement | None = None
    """Where the test has breakdowns, or a value for each of its items."""


def score(learner: Learner, split: str, batch_size: int, micro_batch: MicroBatch) -> Scores:
    problem, final = learner.problem, split == "test"
    workshop, team = problem.workshop, problem.workshop.team
    learner.eval()

    @torch.no_grad()
    def mark(rows: Tensor) -> tuple[list[int], Marks]:
        batch = learner.inputs.batch(rows)
        with workshop.hardware.autocast():
            return rows.tolist(), problem.mark(learner, batch, rows, final=final)

    def mark_all(rows: Tensor, size: int) -> list[tuple[list[int], Marks]]:
        # A head alone is too quick to hand over, and a tokenizer serves one thread at a time.
        if learner.backbone is None or problem.has_decoder:
            return list(map(mark, rows.split(size)))
        return in_passes(workshop.hardware, mark, rows, size)

    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(learner.members)))
    counts: dict[str, float] = defaultdict(float)
    answers: dict[int, list[str]] = {}
    ours = []
    size = len(problem.rows[split]) if problem.marks_at_once else batch_size
    batches = testing_batches(problem.rows[split], size, problem.widths)[team.rank :: team.size]
    for done, rows in enumerate(batches, 1):
        ours += micro_batch.fitting(partial(mark_all, rows), len(rows))
        if final and learner.backbone is not None:
            workshop.progress("Testing", done, len(batches))
    for marked in team.everyones(ours):
        for numbers, marks in marked:
            for name, (totals, count) in marks.ratios.items():
                sums[name] += totals
                counts[name] += count
            if final:
                answers |= {row: [of_head[at] for of_head in marks.answers] for at, row in enumerate(numbers)}
    values = [{name: float(sums[name][at] / counts[name]) for name in sums} for at in range(len(learner.members))]
    return Scores(values, dict(counts), answers)
