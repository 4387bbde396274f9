"""Delimited tables: read as people save them, written so that a spreadsheet runs nothing."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from experiments.datasets.errors import InputError, suggestion

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "undefined", "-", "--", "."})

Row = dict[str, str]


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> Iterator[tuple[int, Row]]:
    """Yield each row's line number, and its cells under the names asked for.

    The header is the first line that holds all required columns, in any letter case. That also
    settles the delimiter.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            above, delimiter, header = _find_header(path, list(islice(file, MAX_LINES_ABOVE_HEADER)), required)
            positions = _positions(path, header, [*required, *optional])
            last_needed = max(positions[name] for name in required)
            file.seek(0)
            reader = csv.reader(islice(file, above + 1, None), delimiter=delimiter, skipinitialspace=True, strict=True)
            for cells in reader:
                line = above + 1 + reader.line_num
                if not "".join(cells).strip():
                    continue
                if len(cells) <= last_needed or "".join(cells[len(header) :]).strip():
                    raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(header)}")
                row = {name: cells[at].strip() if at < len(cells) else "" for name, at in positions.items()}
                # Files joined end to end repeat their header.
                if any(_column_key(row[name]) != header[positions[name]] for name in required):
                    yield line, row
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as CSV with UTF-8 encoding") from None
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as CSV ({error}); look for a stray quotation mark") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _find_header(path: Path, lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    wanted = {_column_key(name): name for name in required}
    candidates = [
        (number, delimiter, [_column_key(cell) for cell in cells])
        for number, line in enumerate(lines)
        for delimiter in DELIMITERS
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        if cells
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty")
    best = max(candidates, key=lambda found: (len(wanted.keys() & found[2]), -found[0]))
    for key, name in wanted.items():
        if key not in best[2]:
            raise InputError(f"{path}: no column {name!r}; {suggestion(name, best[2])}")
    return best


def _positions(path: Path, header: list[str], names: Iterable[str]) -> dict[str, int]:
    positions = {}
    for name in names:
        if header.count(key := _column_key(name)) > 1:
            raise InputError(f"{path}: there are two columns named {name!r}")
        if key in header:
            positions[name] = header.index(key)
    return positions


def parse_number(cell: str) -> float | None:
    """A number with a decimal point or comma, or None for a missing one. Raises ValueError."""
    if cell.casefold() in MISSING:
        return None
    digits = re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", cell)
    if "," in digits and "." in digits:
        digits = digits.replace("," if digits.rfind(".") > digits.rfind(",") else ".", "")
    number = float(digits.replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(cell)
    return number


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]], *, simulated: bool) -> None:
    """Write CSV. A table that comes from simulated participants says so in a last column."""
    mark = ["true"] if simulated else []
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*columns, "simulated"] if simulated else columns)
        writer.writerows([_inert(cell) if type(cell) is str else cell for cell in row] + mark for row in rows)


def _inert(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
