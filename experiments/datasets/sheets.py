"""Any table as a header and rows of text: CSV and its kin, xlsx, JSON, Parquet."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

from experiments.datasets.errors import InputError, first_few, suggestion

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50
MAX_WHOLE_FILE_BYTES = 10**9
"""For JSON and xlsx, which are read whole."""
ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".parquet")

Lines = Iterator[tuple[int, Sequence[str]]]


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Sheet:
    origin: str
    header: Sequence[str]
    lines: Callable[[], Lines]
    """Each row's line number and cells. It can be called again."""

    @cached_property
    def keys(self) -> list[str]:
        return [column_key(name) for name in self.header]

    def has(self, name: str) -> bool:
        return column_key(name) in self.keys

    def rows(self, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        """These columns of each row that is not blank. Names match in any letter case."""
        positions = [self._position(name) for name in columns]
        width, needed = len(self.header), max(positions) + 1
        titles = [self.header[at].strip() for at in positions]
        for line, cells in self.lines():
            if not "".join(cells).strip():
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise InputError(f"{self.origin}, line {line}: {len(cells)} cells, but the header has {width}")
            row = [normalize("NFC", cells[at].strip()) for at in positions]
            if row != titles:  # files joined end to end repeat their header
                yield line, row

    def _position(self, name: str) -> int:
        key = column_key(name)
        if key not in self.keys:
            raise InputError(f"{self.origin}: no column {name!r}; {suggestion(name, map(str.strip, self.header))}")
        if self.keys.count(key) > 1:
            raise InputError(f"{self.origin}: there are two columns named {name!r}")
        return self.keys.index(key)


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Turns what a file's reader raises into a message that names the file."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{origin}: this is not UTF-8 text; save it as CSV with UTF-8 encoding") from None
    except csv.Error as error:
        raise InputError(f"{origin}: cannot be read as CSV ({error}); look for a stray quotation mark") from None
    except OSError as error:
        raise InputError(f"{origin}: {error.strerror or error}") from None
    except (ValueError, LookupError, TypeError, SyntaxError, EOFError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(f"{origin}: cannot be read ({error})") from None


def open_sheet(path: Path, hints: Collection[str], origin: str = "") -> Sheet:
    """The header is the first line that holds the most of the `hints`. That also settles the delimiter."""
    origin, wanted = origin or str(path), {column_key(hint) for hint in hints}
    readers = {".xlsx": _workbook, ".json": _records, ".jsonl": _records, ".parquet": _parquet}
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".psydat"):
        raise InputError(f"{origin}: save this as CSV or xlsx")
    with reading(origin):
        return readers.get(path.suffix.lower(), _delimited)(path, wanted, origin)


def _likeness(cells: Sequence[str], wanted: set[str]) -> tuple[int, int]:
    matches = len(wanted.intersection(map(column_key, cells)))
    return matches, 0 if matches else sum(bool(cell.strip()) for cell in cells)


def text_lines(path: Path, delimiter: str, skip: int, origin: str) -> Lines:
    with reading(origin), path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(islice(file, skip, None), delimiter=delimiter, skipinitialspace=True, strict=True)
        last = 0
        for cells in reader:
            spanned, last, gaps = reader.line_num - last, reader.line_num, len(cells) - 1
            # Each of its lines has a whole row's delimiters, so it is rows between two stray quotation marks.
            if spanned > 1 and gaps and "".join(cells).count(delimiter) == (spanned - 1) * gaps:
                raise csv.Error(f"lines {skip + last - spanned + 1} to {skip + last} run into one cell")
            yield skip + reader.line_num, cells


def header_candidates(path: Path, origin: str) -> list[tuple[int, str, list[str]]]:
    """Each of the first lines, split by each delimiter."""
    with reading(origin), path.open(encoding="utf-8-sig", newline="") as file:
        candidates = [
            (number, delimiter, cells)
            for number, line in enumerate(islice(file, MAX_LINES_ABOVE_HEADER))
            for delimiter in DELIMITERS
            for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            if "".join(cells).strip()
        ]
    if not candidates:
        raise InputError(f"{origin}: the file is empty")
    return candidates


def _delimited(path: Path, wanted: set[str], origin: str) -> Sheet:
    above, delimiter, header = max(header_candidates(path, origin), key=lambda found: _likeness(found[2], wanted))
    return Sheet(origin, header, lambda: text_lines(path, delimiter, above + 1, origin))


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _workbook(path: Path, wanted: set[str], origin: str) -> Sheet:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        _limit_size(sum(member.file_size for member in archive.infolist()), origin)

    def tabs() -> Iterator[tuple[str, Iterable[list[str]]]]:
        with reading(origin), closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
            for tab in workbook.worksheets:
                tab.reset_dimensions()  # some programs store them wrong
                yield tab.title, (list(map(_text, row)) for row in tab.iter_rows(values_only=True))

    tops = [(title, *line) for title, rows in tabs() for line in enumerate(islice(rows, MAX_LINES_ABOVE_HEADER))]
    if not tops:
        raise InputError(f"{origin}: the file is empty")
    chosen, above, header = max(tops, key=lambda top: _likeness(top[2], wanted))
    if len(alike := {title for title, _, cells in tops if cells == header}) > 1:
        raise InputError(f"{origin}: the sheets {first_few(sorted(alike))} have the same columns; save each as a file")

    def lines() -> Lines:
        for title, rows in tabs():
            for number, cells in enumerate(islice(rows, above + 1, None) if title == chosen else (), above + 2):
                yield number, cells + [""] * (len(header) - len(cells))

    return Sheet(origin, header, lines)


def _limit_size(size: int, origin: str) -> None:
    if size > MAX_WHOLE_FILE_BYTES:
        raise InputError(
            f"{origin}: over the limit of {MAX_WHOLE_FILE_BYTES // 10**9} GB for this format; use CSV or Parquet"
        )


def load_json(path: Path, origin: str) -> Any:
    _limit_size(path.stat().st_size, origin)
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".jsonl":
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    return json.loads(text)


def _records(path: Path, wanted: set[str], origin: str) -> Sheet:
    records = load_json(path, origin)
    if isinstance(records, dict):
        records = records.get("trials")
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{origin}: should hold a list of records, one for each row")
    header = list(dict.fromkeys(name for record in records for name in record))
    return Sheet(
        origin, header, lambda: ((at, [_text(r.get(name)) for name in header]) for at, r in enumerate(records, 1))
    )


def _parquet(path: Path, wanted: set[str], origin: str) -> Sheet:
    from pyarrow import parquet

    def lines() -> Lines:
        with reading(origin), parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(10_000) for row in zip(*batch.to_pydict().values(), strict=True))
            yield from enumerate((list(map(_text, row)) for row in rows), 1)

    return Sheet(origin, parquet.read_schema(path).names, lines)
