"""The paper's Figures 4 and 5."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from training.engine.config import SOURCE
from training.engine.results import RunRecord
from training.runs.report.findings import Finding
from training.runs.report.scale import COLOURS

LOSS_CAPTION = "The task's loss on the validation split, without any penalty: mean over seeds."
GAIN_CAPTION = "Change in accuracy after transfer, in percent of control's, with 95% intervals paired by seed."


class Curve(NamedTuple):
    model: str
    arm: str
    colour: str
    dashed: bool
    points: list[tuple[float, float]]
    """Epoch and loss."""


def mean_losses(records: Sequence[RunRecord]) -> list[tuple[float, float]]:
    by_epoch = zip(*(record.validation_losses for record in records), strict=True)
    return [(of_epoch[0][0], statistics.fmean(loss for _, loss in of_epoch)) for of_epoch in by_epoch]


def loss_curves(findings: Sequence[Finding]) -> dict[str, list[Curve]]:
    """By model."""
    return {
        finding.model: [
            Curve(finding.model, arm, COLOURS[at % len(COLOURS)], at >= len(COLOURS), mean_losses(records))
            for at, (arm, records) in enumerate(finding.arms.items())
        ]
        for finding in findings
        if finding.dataset == SOURCE
    }
