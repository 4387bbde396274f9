"""Choosing the rows that are trials, and keeping account of all the others."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from experiments.datasets.errors import InputError, suggestion
from experiments.datasets.images import ENDINGS
from experiments.datasets.importing.mapping import Source
from experiments.datasets.importing.section import CANDIDATES, REFERENCES
from experiments.datasets.tables import MISSING, Row, parse_number

IMAGE_ROLES = (
    "image", "reference", *REFERENCES, "left", "right", "chosen", "other", "first", "second", "odd", "third",
    *CANDIDATES, "choices",
)  # fmt: skip
IMAGE_TAG = re.compile(r"""<img[^>]*\ssrc=["']?([^"'\s>]+)""", re.IGNORECASE)


class TrialRow(NamedTuple):
    source: Source
    line: int
    cells: Row
    images: list[str]
    """References first, and then the options."""

    @property
    def place(self) -> str:
        return f"{self.source.sheet.origin}, line {self.line}"


class Unused:
    COLUMNS = ("file", "first_line", "last_line", "reason")

    def __init__(self) -> None:
        self.runs: list[list[str | int]] = []
        self.counts: Counter[str] = Counter()

    def add(self, source: Source, line: int, reason: str) -> None:
        self.counts[reason] += 1
        name = source.sheet.origin.removeprefix(f"{source.section.file.parent}/")
        last = self.runs[-1] if self.runs else None
        if last and (last[0], last[3]) == (name, reason) and last[2] in (line, line - 1):
            last[2] = line
        else:
            self.runs.append([name, line, line, reason])


def trial_rows(sources: Sequence[Source], unused: Unused) -> Iterator[TrialRow]:
    where = sources[0].section.where
    wanted = {column: {_comparable(value) for value in values} for column, values in where.items()}
    seen: dict[str, dict[str, bool]] = defaultdict(dict)

    def passes(column: str, cell: str) -> bool:
        if cell not in seen[column]:
            seen[column][cell] = _comparable(cell) in wanted[column]
        return seen[column][cell]

    for source in sources:
        names = list(source.columns)
        roles = [role for role in IMAGE_ROLES if role in names]
        status = ["AssignmentStatus"] * (source.tool == "Mechanical Turk" and source.sheet.has("AssignmentStatus"))
        keyboard = source.keyboard_columns
        waiting: TrialRow | None = None
        for line, cells in source.sheet.rows([*source.columns.values(), *where, *keyboard, *status]):
            # No short cut, so that every column's values are noted.
            if where and False in list(map(passes, where, cells[len(names) :])):
                unused.add(source, line, "left out by `where`")
            elif status and cells[-1].casefold() == "rejected":
                unused.add(source, line, "the assignment was rejected")
            elif not (images := _images(source, row := dict(zip(names, cells, strict=False)), roles)):
                partly = source.tool == "a table" and any(row[role].casefold() not in MISSING for role in roles)
                unused.add(source, line, "lacks some of its images" if partly else "shows no stimuli of this task")
            elif keyboard and not any(cells[-len(keyboard) :]):
                unused.add(source, line, "its answering component logged nothing")
            else:
                # PsychoPy scripts may log a trial once when it is shown, and again when it is answered.
                if waiting and source.tool == "PsychoPy" and waiting.images == images and _only_shown(waiting.cells):
                    unused.add(source, waiting.line, "an earlier row of the next trial")
                elif waiting:
                    yield waiting
                waiting = TrialRow(source, line, row, images)
        if waiting:
            yield waiting

    for column, values in where.items():
        present = {_comparable(cell) for cell in seen[column]}
        for value in values:
            if present and _comparable(value) not in present:
                hint = suggestion(value, list(seen[column])[:1000])
                raise InputError(
                    f"responses.where: no row of {sources[0].section.file} has {column} = {value!r}; {hint}"
                )


def _only_shown(cells: Row) -> bool:
    """A real miss has the response None."""
    return cells.get("response") == ""


def _images(source: Source, row: Row, roles: list[str]) -> list[str]:
    names = [row[role] for role in roles if role != "choices"]
    if "choices" in roles:
        try:
            names += map(str, json.loads(row["choices"]))
        except (ValueError, TypeError, RecursionError):
            return []
    if source.tool in ("jsPsych", "PsychoPy"):  # their files hold instructions and fixation crosses too
        names = [tags[0] if len(tags := IMAGE_TAG.findall(name)) == 1 else name for name in names]
        if not all(f".{name.rpartition('.')[2].lower()}" in ENDINGS for name in names):
            return []
    if marker := source.section.image_after:
        names = [name.rpartition(marker)[2] for name in names]
    return [] if any(name.casefold() in MISSING for name in names) else names


def _comparable(cell: str) -> str | float:
    with suppress(ValueError):
        if (number := parse_number(cell)) is not None:
            return number
    return cell.strip().casefold()
