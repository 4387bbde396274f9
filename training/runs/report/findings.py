"""The runs of one model on one dataset, summed up over seeds."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from training.engine.comparisons import compare_arms
from training.engine.config import SOURCE
from training.engine.results import RunRecord
from training.runs.report.verdict import Tested, tested, verdict


class Summary(NamedTuple):
    mean: float
    standard_error: float | None
    scores: list[float]

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.standard_error is None else f" ± {self.standard_error:.3f}")


@dataclass(frozen=True)
class Finding:
    dataset: str
    model: str
    arms: dict[str, list[RunRecord]]
    tests: list[Tested]

    @property
    def first(self) -> RunRecord:
        return next(iter(self.arms.values()))[0]

    @property
    def metric(self) -> str:
        """The one that decides."""
        return next(iter(self.first.metrics))

    @property
    def title(self) -> str:
        return self.model + ("" if self.dataset == SOURCE else f", transferred to {self.dataset}")

    @property
    def verdict(self) -> str:
        return verdict(self.tests, list(self.arms))

    def summary(self, arm: str, metric: str) -> Summary:
        scores = [record.metrics[metric] for record in self.arms[arm]]
        error = statistics.stdev(scores) / math.sqrt(len(scores)) if scores[1:] else None
        return Summary(statistics.fmean(scores), error, scores)

    def against_control(self, arm: str, metric: str) -> Tested | None:
        return next((test for test in self.tests if test.comparison[2:5] == (arm, "control", metric)), None)


def findings_of(records: Sequence[RunRecord]) -> list[Finding]:
    tests = tested(compare_arms(records))
    grouped: dict[tuple[str, str], dict[str, list[RunRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        grouped[record.run.dataset, record.run.model][record.run.arm].append(record)
    return [
        Finding(*key, dict(arms), [test for test in tests if test.comparison[:2] == key])
        for key, arms in grouped.items()
    ]
