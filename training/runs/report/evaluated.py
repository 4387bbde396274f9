"""The tables of HumanGuideNet's supplement and their like: one for each kind of evaluation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from training.engine.arms import ORIGINAL_ARM
from training.engine.comparisons import compare_arms
from training.engine.config import SOURCE
from training.engine.evaluations import KINDS
from training.engine.metrics import metric_named
from training.engine.outcome import Measured
from training.runs.report.findings import Summary, summary_of
from training.runs.report.tables import Table
from training.runs.report.verdict import Tested, tested

CAPTION = "Mean ± standard error over seeds, and in brackets the change from original. † marks a clear change."
COLUMNS = [
    *("dataset", "model", "arm", "metric", "condition", "mean", "standard_error", "seeds"),
    *("difference_to_original", "low", "high", "p", "holm_p"),
]
# Those of the supplement's Tables 3, 4 and 9.
CHOSEN_CORRUPTIONS = [f"{kind}/{n}" for kind in ("impulse_noise", "glass_blur", "fog", "contrast") for n in (4, 5)]
LEAST_CHANGE = 0.0005


class Row(NamedTuple):
    dataset: str
    model: str
    arm: str


Column = tuple[str, str]
"""A metric and a condition."""


class Cell(str):
    """Text, with its parts for the page."""

    value = change = ""
    tone = ""
    """Whether it is better or worse than original, and whether clearly."""


@dataclass(frozen=True)
class Evaluated:
    measured: Sequence[Measured]

    @cached_property
    def tests(self) -> list[Tested]:
        return tested(compare_arms([result for found in self.measured for result in found.results]))

    @cached_property
    def _against_original(self) -> dict[tuple[str, ...], Tested]:
        tests = [test for test in self.tests if test.comparison.baseline == ORIGINAL_ARM]
        return {(*test.comparison[:3], test.comparison.metric, ""): test for test in tests}

    @cached_property
    def summaries(self) -> dict[tuple[Row, Column], Summary]:
        values = defaultdict(list)
        for run, score, _ in (result for found in self.measured for result in found.results):
            values[Row(run.dataset, run.model, run.arm), (score.metric, score.condition)].append(score.value)
        return {key: summary_of(scores) for key, scores in values.items()}

    def _change(self, row: Row, column: Column) -> float | None:
        original = self.summaries.get((row._replace(arm=ORIGINAL_ARM), column))
        return self.summaries[row, column].mean - original.mean if original and row.arm != ORIGINAL_ARM else None

    def _cell(self, row: Row, column: Column) -> str:
        if not (summary := self.summaries.get((row, column))):
            return "–"
        if (change := self._change(row, column)) is None:
            return f"{summary.mean:.3f}" if row.arm == ORIGINAL_ARM else str(summary)  # an untouched model has no seeds
        test = self._against_original.get((*row, *column))
        is_clear = bool(test and test.sign)
        shown = f"({round(change, 3) + 0.0:+.3f}{' †' * is_clear})"
        cell = Cell(f"{summary} {shown}")
        cell.value, cell.change = str(summary), shown
        if abs(change) >= LEAST_CHANGE:
            is_better = (change > 0) == metric_named(column[0]).higher_is_better
            cell.tone = ("better" if is_better else "worse") + " clear" * is_clear
        return cell

    def _records(self, keys: Sequence[tuple[Row, Column]]) -> list[list[Any]]:
        records = []
        for row, column in keys:
            (mean, error, scores), test = self.summaries[row, column], self._against_original.get((*row, *column))
            inference = [*test.comparison[6:], test.adjusted_p] if test else [None] * 4
            records.append([*row, *column, mean, error, len(scores), self._change(row, column), *inference])
        return records

    def tables(self, kind: str) -> Iterator[Table]:
        of_kind = [found for found in self.measured if found.kind == kind]
        keys = list(
            dict.fromkeys(
                (Row(run.dataset, run.model, run.arm), (score.metric, score.condition))
                for found in of_kind
                for run, score, _ in found.results
            )
        )
        chosen = CHOSEN_CORRUPTIONS * ({condition for _, (_, condition) in keys} >= set(CHOSEN_CORRUPTIONS))
        shown = [key for key in keys if kind != "corruptions" or key[1][1] in ("", *chosen)]
        columns = list(dict.fromkeys(column for _, column in shown))
        cells, references = [], []
        for found in of_kind:
            name = "test triplets" if found.name == SOURCE else found.name
            ours = dict.fromkeys(row for row, _ in shown if row.dataset == found.name)
            cells += [[name, *row[1:], *(self._cell(row, column) for column in columns)] for row in ours]
            held_against: dict[str, dict[Column, str]] = defaultdict(dict)
            for metric, condition, title, value in found.description.references:
                held_against[title][metric, condition] = f"{value:.3f}"
                references.append([found.name, "", title, metric, condition, value, *[None] * 7])
            cells += [[name, "", title, *(of.get(c, "") for c in columns)] for title, of in held_against.items()]
        header = ["Dataset", "Model", "Arm", *map(_heading, columns)]
        yield Table(
            kind, KINDS[kind].title, CAPTION, header, cells, 3, COLUMNS, [*self._records(shown), *references], 2
        )
        if kind == "corruptions":
            yield self._by_severity([key for key in keys if key[1][1]])

    def _by_severity(self, keys: Sequence[tuple[Row, Column]]) -> Table:
        """The supplement's Table 5."""
        conditions = [condition.split("/") for _, (_, condition) in keys]
        severities = sorted({severity for _, severity in conditions})
        arms: dict[tuple[str, str, str], dict[Row, None]] = defaultdict(dict)
        for (row, _), (kind, _) in zip(keys, conditions, strict=True):
            arms[row.dataset, row.model, kind][row] = None
        cells = [
            [*group, row.arm, *(self._cell(row, ("corruption_top1", f"{group[2]}/{n}")) for n in severities)]
            for group, rows in arms.items()
            for row in rows
        ]
        header = ["Dataset", "Model", "Corruption", "Arm", *(f"Severity {n}" for n in severities)]
        return Table(
            "corruptions-by-severity", "Every corruption", CAPTION, header, cells, 4, COLUMNS, self._records(keys), 3
        )

    def shares_of_ceiling(self, found: Measured) -> dict[Row, float]:
        """How much of the way from chance to the upper ceiling each arm's triplet accuracy goes."""
        ends = {reference.name: reference.value for reference in found.description.references}
        if "chance" not in ends or ends.get("upper ceiling", 0) <= ends["chance"]:
            return {}
        return {
            row: (summary.mean - ends["chance"]) / (ends["upper ceiling"] - ends["chance"])
            for (row, column), summary in self.summaries.items()
            if (row.dataset, *column) == (found.name, "triplet_accuracy", "")
        }


def _heading(column: Column) -> str:
    metric, condition = column
    if condition == "mean-matrix":
        return f"{metric_named(metric).title} with the mean matrix"
    if condition.startswith("new-images"):
        return f"With {condition[-1]} of 3 new"
    return condition.replace("/", " ").replace("_", " ") or metric_named(metric).title
