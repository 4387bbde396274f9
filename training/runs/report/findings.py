"""The runs of one model on one dataset, summed up over seeds."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from training.engine.comparisons import compare_arms
from training.engine.config import SOURCE
from training.engine.results import RunRecord, results_of
from training.runs.report.verdict import Tested, tested, verdict

SYMBOLS = {
    "learning_rate": "rate",
    "weight_decay": "decay",
    "psi_lambda": "λ",
    "psi_c": "c",
    "dropout": "dropout",
    "strength": "strength",
}


class Summary(NamedTuple):
    mean: float
    standard_error: float | None
    scores: list[float]

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.standard_error is None else f" ± {self.standard_error:.3f}")


def summary_of(scores: list[float]) -> Summary:
    error = statistics.stdev(scores) / math.sqrt(len(scores)) if scores[1:] else None
    return Summary(statistics.fmean(scores), error, scores)


def usual_settings(records: Sequence[RunRecord]) -> str:
    ((settings, count),) = Counter(record.settings for record in records).most_common(1)
    values = ", ".join(f"{SYMBOLS[key]} {value:g}" for key, value in settings.model_dump(exclude_none=True).items())
    return values + f" ({count} of {len(records)} seeds)" * (count < len(records))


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
        return summary_of([record.metrics[metric] for record in self.arms[arm]])

    def against_control(self, arm: str, metric: str) -> Tested | None:
        return next((test for test in self.tests if test.comparison[2:5] == (arm, "control", metric)), None)


def findings_of(records: Sequence[RunRecord]) -> list[Finding]:
    tests = tested(compare_arms(results_of(records)))
    grouped: dict[tuple[str, str], dict[str, list[RunRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        grouped[record.run.dataset, record.run.model][record.run.arm].append(record)
    return [
        Finding(*key, dict(arms), [test for test in tests if test.comparison[:2] == key])
        for key, arms in grouped.items()
    ]
