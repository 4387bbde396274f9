"""Reading cells whose meaning a file leaves open: RTs, indices and class names. None is guessed silently."""

import re
import statistics
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.importing.section import ResponsesSection
from experiments.datasets.sheets import reading
from experiments.datasets.tables import MISSING, parse_number, read_table

PLAUSIBLE_MEDIAN_RT_MS = (50, 50_000)


def number(cell: str, what: str) -> float | None:
    try:
        return parse_number(cell)
    except ValueError:
        raise LookupError(f"the {what} {cell!r} is not a number") from None


def whole_number(cell: str) -> int | None:
    """Also `3.0`, as a spreadsheet or pandas may write it."""
    match = re.fullmatch(r"(\d{1,9})(?:[.,]0+)?(?:e\+00)?", cell)
    return int(match[1]) if match else None


class ReactionTimes:
    """Refuses a column that is probably not in the stated unit."""

    def __init__(self, section: ResponsesSection) -> None:
        self._section = section
        self._perhaps_thousands = ""
        self._has_decimals = False
        # RTs such as 1,250 and 123,456, which read either way.
        self._doubtful_short = self._doubtful_long = 0

    def read(self, cell: str, unit: str, place: str) -> float | None:
        value = number(cell, "RT")
        if value is None or value <= 0:  # 0 and -1 are common codes for "no RT"
            return None
        if unit == "s":
            return round(value * 1000, 3)
        if value < 100 and re.fullmatch(r"[1-9]\d?[.,]\d{3}", cell):
            self._perhaps_thousands = self._perhaps_thousands or f"{place}: the RT {cell!r}"
            self._doubtful_short += 1
        elif not value.is_integer() and value >= 100:
            if re.fullmatch(r"\d{3}[.,]\d{3}", cell):
                self._doubtful_long += 1
            else:
                self._has_decimals = True
        return value

    def check(self, rts_ms: list[float], unit: str) -> None:
        section = self._section
        if not rts_ms:
            raise InputError(f"{section.file}: no answered trial has an RT")
        median_ms = statistics.median(rts_ms)
        if not PLAUSIBLE_MEDIAN_RT_MS[0] <= median_ms <= max(PLAUSIBLE_MEDIAN_RT_MS[1], section.rt_limit_ms):
            raise InputError(
                f"responses.rt_unit: with {unit!r}, the median RT in {section.file} would be "
                f"{median_ms:,g} ms; check the unit, and that the numbers have no thousands separators"
            )
        # With thousands separators, the long ones would be pauses of minutes, and so the rarer.
        if self._perhaps_thousands and not self._has_decimals and self._doubtful_long <= self._doubtful_short:
            raise InputError(
                f"{self._perhaps_thousands} may hold a decimal or a thousands separator; "
                "save the column without thousands separators"
            )


def index_base(section: ResponsesSection, used: Iterable[tuple[int, int]], what: str) -> int:
    """0 or 1, from pairs of an index and how many things it indexes. Only proof counts: a 0, or the last number."""
    evidence = {0 if index == 0 else 1 for index, count in used if index in (0, count)}
    if len(evidence) == 1 and section.index_base in (None, *evidence):
        return evidence.pop()
    if not evidence and section.index_base is not None:
        return section.index_base
    if not evidence:
        raise InputError(f"responses.index_base: the {what} in {section.file} could count from 0 or from 1; say which")
    found = " and ".join("0" if base == 0 else "the highest 1-based value" for base in sorted(evidence))
    raise InputError(f"responses.index_base: the {what} in {section.file} include {found}, which does not fit")


def read_items(path: Path) -> list[str]:
    """Names in index order: a text file with one on each line, or a table with `image` and perhaps `index`."""
    if path.suffix.lower() == ".txt":
        with reading(path):
            return [line.strip() for line in path.read_text(encoding="utf-8-sig").strip().splitlines()]
    rows = [row for _, row in read_table(path, ["image"], ["index"])]
    if rows and "index" in rows[0]:
        rows.sort(key=lambda row: whole_number(row["index"]) or 0)
        indices = [whole_number(row["index"]) for row in rows]
        if indices not in (list(range(len(rows))), list(range(1, len(rows) + 1))):
            raise InputError(f"{path}: its indices must count up from 0 or 1, without gaps")
    return [row["image"] for row in rows]


class ClassNames:
    """Matches answers to labels, in any letter case, with or without the label's outer folders."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = set(labels)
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
        if answer.casefold() == expected.casefold():
            return expected
        if self._labels:
            self._unknown[answer] += 1
        return sys.intern(answer)

    def report(self, section: ResponsesSection, answers: int) -> list[str]:
        if not self._unknown:
            return []
        unknown = first_few(repr(answer) for answer, _ in self._unknown.most_common())
        if self._unknown.total() > answers / 2:
            raise InputError(
                f"{section.file}: most answers name no class: they are {unknown}, but classes are "
                f"{first_few(repr(label) for label in sorted(self._labels))}; translate them with `answers`"
            )
        return [f"{self._unknown.total():,} answers name no class, and count as wrong: {unknown}."]
