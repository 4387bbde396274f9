"""The `[responses]` section: a table of trials that were collected elsewhere."""

import re
import statistics
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from experiments.datasets.errors import InputError, first_few, suggestion
from experiments.datasets.records import Stimulus, Trial, TrialTable, rt_exclusion
from experiments.datasets.sections import ExistingPath, Section, require_known
from experiments.datasets.stimuli import StimulusSet, parse_split
from experiments.datasets.tables import MISSING, Row, parse_number, read_table

COLUMNS = ("participant", "image", "response", "rt", "split")
PLAUSIBLE_MEDIAN_RT_MS = (50, 50_000)


def _as_texts(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


class ResponsesSection(Section):
    file: ExistingPath
    task: Literal["naming"]
    rt_unit: Literal["s", "ms"]
    where: dict[str, Annotated[list[str], BeforeValidator(_as_texts)]] = {}
    columns: dict[str, str] = {}
    rt_min_ms: float = Field(100, gt=0)
    rt_max_ms: float = Field(28_000, gt=0)

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, str]) -> dict[str, str]:
        for name in columns:
            require_known(name, COLUMNS, "key")
        return columns

    @model_validator(mode="after")
    def _ordered_limits(self) -> Self:
        if self.rt_min_ms >= self.rt_max_ms:
            raise ValueError("rt_min_ms must be below rt_max_ms")
        return self


def read_responses(section: ResponsesSection, shown: StimulusSet) -> tuple[list[Stimulus], TrialTable]:
    """Score a table of naming trials. The stimuli come back with any splits that the table gives."""
    stimuli = list(shown.stimuli)
    classes = _ClassNames(stimuli)
    clock = _ReactionTimes(section)
    pseudonyms: dict[str, str] = {}
    answered: Counter[str] = Counter()
    trials = []
    unlisted = 0
    for line, row in _selected_rows(section):
        try:
            position = shown.find(row["image"])
            if position is None:
                unlisted += 1
                continue
            stimulus = stimuli[position] = _with_split(stimuli[position], row.get("split", ""))
            if not stimulus.label:
                raise LookupError(f"{stimulus.image!r} has no label, so its answers cannot be scored")
            if not row["participant"]:
                raise LookupError("the participant is missing")
            response = classes.match(row["response"], stimulus.label)
            rt_ms = clock.read(line, row["rt"]) if response else None
        except LookupError as error:
            raise InputError(f"{section.file}, line {line}: {error}") from None
        # The table's own ids may be recruiter ids, which a dataset must not hold.
        participant = pseudonyms.setdefault(row["participant"].casefold(), f"p{len(pseudonyms) + 1:04}")
        answered[participant] += 1
        images = (position,)
        excluded = rt_exclusion(rt_ms, section.rt_min_ms, section.rt_max_ms)
        correct = response == stimulus.label
        trials.append(
            Trial(
                participant, answered[participant], images, images, stimulus.label, response, correct, rt_ms, excluded
            )
        )

    if not trials:
        raise InputError(f"{section.file}: holds no trials of the listed images")
    clock.check([trial.rt_ms for trial in trials if trial.rt_ms is not None])
    notes = [f"{unlisted:,} rows are about images that the stimulus table omits, and were left out."] * bool(unlisted)
    notes += classes.report(section, sum(1 for trial in trials if trial.response))
    return stimuli, TrialTable(section.task, ["image"], trials=trials, notes=notes)


def _selected_rows(section: ResponsesSection) -> Iterator[tuple[int, Row]]:
    """The rows that pass `where`, under our column names."""
    theirs = {name: section.columns.get(name, name) for name in COLUMNS}
    required = [column for name, column in theirs.items() if name != "split" or name in section.columns]
    wanted = {column: {_comparable(value) for value in values} for column, values in section.where.items()}
    seen: dict[str, dict[str, bool]] = {column: {} for column in wanted}

    def passes(column: str, cell: str) -> bool:
        if cell not in seen[column]:
            seen[column][cell] = _comparable(cell) in wanted[column]
        return seen[column][cell]

    for line, row in read_table(section.file, [*required, *wanted], [theirs["split"]]):
        if all([passes(column, row[column]) for column in wanted]):  # noqa: C419 (notes every column's values)
            yield line, {name: row[column] for name, column in theirs.items() if column in row}

    for column, values in section.where.items():
        present = {_comparable(cell) for cell in seen[column]}
        for value in values:
            if present and _comparable(value) not in present:
                hint = suggestion(value, list(seen[column])[:1000])
                raise InputError(f"responses.where: no row of {section.file} has {column} = {value!r}; {hint}")


def _comparable(cell: str) -> str | float:
    try:
        number = parse_number(cell)
    except ValueError:
        number = None
    return cell.strip().casefold() if number is None else number


def _with_split(stimulus: Stimulus, cell: str) -> Stimulus:
    split = parse_split(cell)
    if not split or split == stimulus.split:
        return stimulus
    if stimulus.split:
        raise LookupError(f"{stimulus.image!r} is in {split} here, but in {stimulus.split} elsewhere")
    return replace(stimulus, split=split)


class _ClassNames:
    """Matches answers to labels, in any letter case, with or without the label's outer folders."""

    def __init__(self, stimuli: Sequence[Stimulus]) -> None:
        self._labels = {stimulus.label for stimulus in stimuli if stimulus.label}
        self._by_spelling: dict[str, set[str]] = {}
        for label in self._labels:
            for spelling in (label, label.rpartition("/")[2]):
                self._by_spelling.setdefault(spelling.casefold(), set()).add(label)
        self._unknown: Counter[str] = Counter()

    def match(self, answer: str, expected: str) -> str:
        if answer in self._labels:
            return sys.intern(answer)
        labels = self._by_spelling.get(answer.casefold(), set())
        if len(labels) == 1:
            return next(iter(labels))
        if expected in labels:
            raise LookupError(f"the answer {answer!r} could mean any of {first_few(sorted(labels))}")
        if answer.casefold() in MISSING:
            return ""
        self._unknown[answer] += 1
        return answer

    def report(self, section: ResponsesSection, answers: int) -> list[str]:
        if not self._unknown:
            return []
        unknown = first_few(repr(answer) for answer, _ in self._unknown.most_common())
        if self._unknown.total() == answers:
            raise InputError(
                f"{section.file}: no answer names a class: answers are {unknown}, "
                f"but classes are {first_few(repr(label) for label in sorted(self._labels))}"
            )
        return [f"{self._unknown.total():,} answers name no class, and count as wrong: {unknown}."]


class _ReactionTimes:
    """Reads RTs, and refuses a column that is probably not in the stated unit."""

    def __init__(self, section: ResponsesSection) -> None:
        self._section = section
        self._perhaps_thousands: tuple[int, str] | None = None
        self._has_decimals = False

    def read(self, line: int, cell: str) -> float | None:
        try:
            number = parse_number(cell)
        except ValueError:
            raise LookupError(f"the RT {cell!r} is not a number") from None
        if number is None or number <= 0:  # 0 and -1 are common codes for "no RT"
            return None
        if self._section.rt_unit == "s":
            return round(number * 1000, 3)
        if re.fullmatch(r"[1-9]\d?[.,]\d{3}", cell):
            self._perhaps_thousands = self._perhaps_thousands or (line, cell)
        elif not number.is_integer() and number >= 100:
            self._has_decimals = True
        return number

    def check(self, rts_ms: list[float]) -> None:
        section = self._section
        if not rts_ms:
            raise InputError(f"{section.file}: no answered trial has an RT")
        median_ms = statistics.median(rts_ms)
        if not PLAUSIBLE_MEDIAN_RT_MS[0] <= median_ms <= max(PLAUSIBLE_MEDIAN_RT_MS[1], section.rt_max_ms):
            raise InputError(
                f"responses.rt_unit: with {section.rt_unit!r}, the median RT in {section.file} would be "
                f"{median_ms:,g} ms; check the unit, and that the numbers have no thousands separators"
            )
        if self._perhaps_thousands and not self._has_decimals:
            line, cell = self._perhaps_thousands
            raise InputError(
                f"{section.file}, line {line}: the RT {cell!r} may hold a decimal or a thousands separator; "
                "save the column without thousands separators"
            )
