"""Arrays of numbers with a row for each stimulus: dissimilarities, recordings and embeddings."""

import csv
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.errors import InputError, first_few, suggestion
from experiments.datasets.image_names import ImageNames, in_natural_order
from experiments.datasets.importing.cells import read_items
from experiments.datasets.records import Stimulus
from experiments.datasets.sheets import MAX_LINES_ABOVE_HEADER, open_sheet, reading, text_lines
from experiments.datasets.tables import MISSING, parse_number

MAX_BYTES = 2 * 10**9


class Matrix(NamedTuple):
    values: NDArray[np.float64]
    names: list[str]
    """Of the rows, where a table gives them."""
    header: Sequence[str] = ()


def read_matrix(path: Path, key: str | None = None) -> Matrix:
    """From .npy, .npz, .mat or a table. `key` chooses among the arrays of a file."""
    ending = path.suffix.lower()
    with reading(path):
        size = path.stat().st_size
        if ending == ".npz":
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_BYTES // 10**9} GB")
        if ending == ".npy":
            return _numbers(path, np.load(path, allow_pickle=False))
        if ending == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                return _numbers(path, arrays[_chosen(path, list(arrays), key)])
        if ending == ".mat":
            from scipy.io import loadmat, matlab

            try:
                arrays = loadmat(path)
            except (NotImplementedError, matlab.MatReadError):
                raise InputError(f"{path}: cannot be read; in MATLAB, save it with '-v7'") from None
            return _numbers(path, arrays[_chosen(path, [name for name in arrays if name[:2] != "__"], key)])
        return _table(path)


def _chosen(path: Path, names: list[str], key: str | None) -> str:
    if key is None and len(names) != 1:
        raise InputError(f"{path}: holds {first_few(map(repr, names), 8) or 'nothing'}; choose one with `key`")
    if key is not None and key not in names:
        raise InputError(f"{path}: has no array {key!r}; {suggestion(key, names)}")
    return key or names[0]


def _numbers(path: Path, array: Any) -> Matrix:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        raise InputError(f"{path}: should hold a plain array of numbers")
    return Matrix(array.astype(np.float64), [])


def _is_number(cell: str) -> bool:
    try:
        return parse_number(cell.strip()) is not None
    except ValueError:
        return False


def _is_value(cell: str) -> bool:
    return cell.strip().casefold() in MISSING or _is_number(cell)


def _only_count(cells: Sequence[str]) -> bool:
    return list(cells) in ([str(n + base) for n in range(len(cells))] for base in (0, 1))


def _lines(path: Path) -> list[tuple[int, Sequence[str]]]:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        sheet = open_sheet(path, [])
        # Its first row of numbers passes for a header, unless a real one is as wide.
        return [(1, sheet.header), *sheet.lines()]
    with path.open(encoding="utf-8-sig", newline="") as file:
        top = list(islice(file, MAX_LINES_ABOVE_HEADER))

    def rows_of_numbers(delimiter: str) -> int:
        rows = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        return sum(any(map(_is_number, row[1:])) and all(map(_is_value, row[1:50])) for row in rows)

    # Where several fit, a comma may be a decimal one.
    delimiter = max(";\t|, " if any(map(rows_of_numbers, ";\t|, ")) else ",", key=rows_of_numbers)
    return list(text_lines(path, delimiter, 0, str(path)))


def _table(path: Path) -> Matrix:
    """A title and a header above the numbers are passed over. A first column may name the rows."""
    lines = [(line, [cell.strip() for cell in cells]) for line, cells in _lines(path) if "".join(cells).strip()]
    # Empty columns at either side.
    while lines and not any(cells[0] for _, cells in lines):
        lines = [(line, cells[1:]) for line, cells in lines]
    width = max((len(cells) - next(at for at, cell in enumerate(cells[::-1]) if cell) for _, cells in lines), default=0)
    lines = [(line, (cells + [""] * width)[:width]) for line, cells in lines]

    def is_heading(numbered: tuple[int, list[str]]) -> bool:
        first, *rest = cells = numbered[1]
        if _is_number(first):  # a square matrix may well begin with 0, 1, 2
            return numbered is lines[0] and len(lines) != width > 2 and _only_count(cells)
        # Stimuli may be named by numbers. But a symmetric matrix with an empty diagonal begins like that too.
        is_header = width > 2 and (_only_count(rest) or (not first and rest[0].isdecimal() and lines[-1][1][-1] != ""))
        # The first row of a lower triangle has a name, which the header has too, and no number.
        is_named_above = any(first in above[1:] for line, above in lines[:3] if line < numbered[0]) and not any(rest)
        return is_header or not (any(map(_is_number, rest)) or (first and is_named_above))

    body = list(dropwhile(is_heading, lines))
    if not body:
        raise InputError(f"{path}: holds no rows of numbers")
    header = lines[len(lines) - len(body) - 1][1] if len(body) < len(lines) else []
    has_corner = any(header[1:]) and header[0].casefold() in ("", "id", "image", "index", "name", "stimulus")
    firsts = [cells[0] for _, cells in body]
    counts_rows = width != len(body) > 3 and _only_count(firsts)
    is_named = has_corner or counts_rows or not any(map(_is_number, firsts))
    values = np.empty((len(body), width - is_named))
    for at, (line, cells) in enumerate(body):
        try:
            values[at] = [parse_number(cell) for cell in cells[is_named:]]
        except ValueError:
            strange = next(cell for cell in cells[is_named:] if not _is_value(cell))
            raise InputError(f"{path}, line {line}: {strange!r:.40} is not a number") from None
    names = firsts if is_named else []
    if is_named and sorted(header[1:]) == sorted(names) and len(set(names)) == len(names):
        column_of = {name: at for at, name in enumerate(header[1:])}
        values = values[:, [column_of[name] for name in names]]
    return Matrix(values, names, header[is_named:])


def names_stimuli(names: Sequence[str], stimuli: Sequence[Stimulus]) -> bool:
    """Whether a header is about them, and not just V1, V2 and so on."""
    known = ImageNames(stimulus.image for stimulus in stimuli)
    for name in filter(None, names):
        with suppress(LookupError):
            return bool(known.find(name))
    return False


def how_matched(names: Sequence[str], order: Path | None) -> str:
    """In words, what `rows_of_stimuli` goes by."""
    if not _only_count(names):
        return "Rows are matched to stimuli by name."
    return f"Rows are taken to be in the order of {order.name if order else 'the sorted names'}."


def rows_of_stimuli(
    path: Path, count: int, names: Sequence[str], order: Path | None, stimuli: Sequence[Stimulus]
) -> NDArray[np.int64]:
    """For each stimulus, its place among the `count` rows of a matrix. An order is never guessed."""
    images = [stimulus.image for stimulus in stimuli]
    if not _only_count(names):
        return _places(path, names, images)
    are_indices = not stimuli[0].file and all(map(str.isdecimal, images))
    if are_indices and (not all(map(str.isdecimal, read_items(order))) if order else len(images) != count):
        raise InputError(f"{path}: the trials give stimuli as indices; name their list as `items` in [responses]")
    if order:
        if len(listed := read_items(order)) != count:
            raise InputError(f"{path}: has values for {count:,} stimuli, but {order} lists {len(listed):,}")
        return _places(order, listed, images)
    if len(images) != count:
        raise InputError(
            f"{path}: has values for {count:,} stimuli, but there are {len(images):,}; "
            "give `order`, a file that names the stimulus of each row"
        )
    if not any(stimulus.file for stimulus in stimuli):
        if not all(image.isdecimal() for image in images):
            raise InputError(f"{path}: give `order`, a file that names the stimulus of each row")
        return _places(path, sorted(images, key=int), images)
    for plain, natural in zip(sorted(images), sorted(images, key=in_natural_order), strict=True):
        if plain != natural:
            raise InputError(
                f"{path}: programs disagree on whether {plain!r} or {natural!r} comes first; "
                "give `order`, a file that names the image of each row"
            )
    return _places(path, sorted(images), images)


def _places(origin: Path, listed: Sequence[str], images: list[str]) -> NDArray[np.int64]:
    """Rows about other stimuli are left out, but no stimulus may lack a row."""
    known, problem = ImageNames(images), ""
    place_of: dict[str, int] = {}
    for at, name in enumerate(listed):
        try:
            if place_of.setdefault(known.find(name), at) != at:
                raise InputError(f"{origin}: {name!r} is listed twice")
        except LookupError as error:
            problem = problem or f" ({error})"
    if lacking := [repr(image) for image in images if image not in place_of]:
        raise InputError(f"{origin}: has no row for {first_few(lacking, 3)}{problem}")
    return np.array([place_of[image] for image in images])
