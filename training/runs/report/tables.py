"""The paper's Tables 1, 2 and 6."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from training.engine.arms import ORIGINAL_ARM
from training.engine.config import SOURCE
from training.runs.report.findings import Finding

MARKS = "† marks a difference from control at the 5% level, paired by seed and after Holm's correction."
SCORE_COLUMNS = [
    *("dataset", "model", "arm", "metric", "mean", "standard_error", "seeds"),
    *("difference_to_control", "low", "high", "p", "holm_p"),
]


@dataclass(frozen=True)
class Table:
    stem: str
    """Of its files."""
    title: str
    caption: str
    header: list[str]
    cells: list[list[str]]
    """As people read it. The first `text_columns` of each row are names."""
    text_columns: int
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    """As programs read it."""
    grouping: int = 0
    """How many of the first columns the page shows as headings over groups of rows."""

    @property
    def groups(self) -> list[tuple[str, list[list[str]]]]:
        grouped = groupby(self.cells, key=lambda row: " · ".join(filter(None, row[: self.grouping])))
        return [(heading, [row[self.grouping :] for row in rows]) for heading, rows in grouped]

    @property
    def shown_header(self) -> list[str]:
        return self.header[self.grouping :]

    @property
    def shown_names(self) -> int:
        return self.text_columns - self.grouping


class Gain(NamedTuple):
    """Of one arm over control after a transfer. For text, accuracy is one less the character error rate."""

    transfer: str
    model: str
    arm: str
    control_accuracy: float
    accuracy: float
    percent_difference: float | None
    percent_low: float | None
    percent_high: float | None
    p: float | None
    holm_p: float | None


def _cell(finding: Finding, arm: str, metric: str) -> str:
    test = finding.against_control(arm, metric)
    return str(finding.summary(arm, metric)) + " †" * bool(test and test.sign)


def _error_cells(finding: Finding) -> Iterator[list[str]]:
    if original := finding.first.original:
        yield [finding.title, ORIGINAL_ARM, f"{original['cer']:.3f}", f"{original['wer']:.3f}"]
    for arm in finding.arms:
        yield [finding.title, arm, _cell(finding, arm, "cer"), _cell(finding, arm, "wer")]


def _score_rows(findings: Sequence[Finding]) -> list[list[Any]]:
    rows: list[list[Any]] = []
    for finding in findings:
        for metric, value in finding.first.original.items():
            rows.append([finding.dataset, finding.model, ORIGINAL_ARM, metric, value, *[None] * 7])
        for arm in finding.arms:
            for metric in finding.first.metrics:
                mean, error, scores = finding.summary(arm, metric)
                test = finding.against_control(arm, metric)
                difference = [*test.comparison[5:], test.adjusted_p] if test else [None] * 5
                rows.append([finding.dataset, finding.model, arm, metric, mean, error, len(scores), *difference])
    return rows


def gains(findings: Sequence[Finding]) -> Iterator[Gain]:
    for finding in findings:
        for arm in finding.arms if finding.dataset != SOURCE else ():
            if not (test := finding.against_control(arm, finding.metric)):
                continue
            means = [finding.summary(name, finding.metric).mean for name in ("control", arm)]
            difference, low, high, p = test.comparison[5:]
            changes = [difference, low, high]
            if finding.metric == "cer":
                means = [1 - mean for mean in means]
                changes = [change and -change for change in (difference, high, low)]
            percent, lowest, highest = (None if c is None or means[0] <= 0 else 100 * c / means[0] for c in changes)
            yield Gain(
                finding.dataset, finding.model, arm, means[0], means[1], percent, lowest, highest, p, test.adjusted_p
            )


def paper_tables(findings: Sequence[Finding]) -> Iterator[Table]:
    if of_classes := [finding for finding in findings if (finding.dataset, finding.metric) == (SOURCE, "top1")]:
        yield Table(
            "table1",
            "Table 1",
            f"Top-1 accuracy on the test split: mean ± standard error over seeds. {MARKS}",
            ["Arm", *(finding.model for finding in of_classes)],
            [[arm, *(_cell(finding, arm, "top1") for finding in of_classes)] for arm in of_classes[0].arms],
            1,
            SCORE_COLUMNS,
            _score_rows(of_classes),
        )
    if of_text := [finding for finding in findings if finding.metric == "cer"]:
        yield Table(
            "table2",
            "Table 2",
            f"Character and word error rates on the test split: mean ± standard error. Lower is better. {MARKS}",
            ["Model", "Arm", "CER", "WER"],
            [row for finding in of_text for row in _error_cells(finding)],
            2,
            SCORE_COLUMNS,
            _score_rows(of_text),
        )
    if transfers := list(gains(findings)):
        yield Table(
            "table6",
            "Table 6",
            "Accuracy after transfer, from control's backbone and from each arm's. For text it is 1 − CER. "
            "Differences are in percent of control's accuracy, paired by seed.",
            ["Transfer", "Model", "Arm", "Control", "With arm", "Difference", "95% interval", "Holm p"],
            list(map(_gain_cells, transfers)),
            3,
            Gain._fields,
            transfers,
        )


def _gain_cells(gain: Gain) -> list[str]:
    return [
        *gain[:3],
        f"{gain.control_accuracy:.3f}",
        f"{gain.accuracy:.3f}",
        "–" if gain.percent_difference is None else f"{gain.percent_difference:+.1f}%",
        "–" if gain.percent_low is None else f"{gain.percent_low:+.1f} to {gain.percent_high:+.1f}",
        "–" if gain.holm_p is None else f"{gain.holm_p:.2g}",
    ]
