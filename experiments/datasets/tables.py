"""Tables: read as people save them, and written so that a spreadsheet runs nothing."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from experiments.datasets.sheets import open_sheet

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "undefined", "-", "--", "."})

Row = dict[str, str]


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[tuple[int, Row]]:
    """Yield each row's line number, and its cells under the names asked for."""
    sheet = open_sheet(path, [*required, *optional])
    columns = [*required, *filter(sheet.has, optional)]
    for line, cells in sheet.rows(columns):
        yield line, dict(zip(columns, cells, strict=True))


def parse_number(cell: str) -> float | None:
    """A number with a decimal point or comma, or None for a missing one. Raises ValueError."""
    if cell.casefold() in MISSING:
        return None
    digits = cell if cell.replace(".", "").isdecimal() else re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", cell)
    if "," in digits and "." in digits:
        digits = digits.replace("," if digits.rfind(".") > digits.rfind(",") else ".", "")
    number = float(digits.replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(cell)
    return number


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]], *, simulated: bool, encoding: str = "utf-8"
) -> None:
    """Write CSV. A table that comes from simulated participants says so in a last column."""
    mark = ["true"] if simulated else []
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*columns, "simulated"] if simulated else columns)
        writer.writerows([_inert(cell) if type(cell) is str else cell for cell in row] + mark for row in rows)


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """For a program to read back, and so with every cell as it is."""
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def as_written(cell: str) -> str:
    """A cell of `write_table`, without the apostrophe that made it inert."""
    return cell[1:] if cell == _inert(cell[1:]) else cell


def _inert(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
