"""Files that are not plain tables with a header, turned into such tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.datasets.errors import InputError
from experiments.datasets.sheets import (
    Lines,
    Sheet,
    column_key,
    header_candidates,
    load_json,
    open_sheet,
    reading,
    text_lines,
)

OMNIGLOT_COLUMNS = ("left_label", "right_label", "left", "right", "rt_ms", "last")
NOT_ANSWERS = ("image", "index", "label", "split", "total", "sum", "votes")
NUMBERED = re.compile(r"((?:Input|Answer)\..*?)(\d+)(\D*)")


def things(path: Path, origin: str) -> Sheet:
    """Rows of `a b odd`, perhaps with a participant. The raw release has a header, and is a plain table."""
    with reading(origin), path.open(encoding="utf-8-sig") as file:
        first = next((line.split() for line in file if line.strip()), [])
    if len(first) not in (3, 4) or not first[0][0].isdecimal():
        raise InputError(
            f"{origin}: a THINGS file has rows of three indices; for a table with a header, leave out `format`"
        )

    def lines() -> Lines:
        with reading(origin), path.open(encoding="utf-8-sig") as file:
            yield from enumerate((line.split() for line in file), 1)

    return Sheet(origin, ("first", "second", "odd", "participant")[: len(first)], lines)


def psych_omniglot(path: Path, origin: str) -> Sheet:
    """No header. The last column is blur in some files and accuracy in others, so the user must say which."""
    for above, delimiter, cells in header_candidates(path, origin):
        if len(cells) in (5, 6) and cells[0].strip().isdecimal():
            return Sheet(origin, OMNIGLOT_COLUMNS[: len(cells)], lambda: text_lines(path, delimiter, above, origin))  # noqa: B023
    raise InputError(
        f"{origin}: a Psych-Omniglot file has rows of two class numbers, two paths, an RT and one more value"
    )


def votes(path: Path, origin: str, classes: Sequence[str]) -> Sheet:
    """Counts of answers: an array or a table of images × classes, or JSON of triplets and their two counts."""
    if path.suffix.lower() == ".json":
        return _triplet_votes(path, origin)
    if path.suffix.lower() == ".npy":
        with reading(origin):
            counts = np.load(path, allow_pickle=False, mmap_mode="r")
        if counts.ndim != 2 or counts.shape[1] != len(classes):
            hint = "" if classes else "; give the images too, in a folder for each class"
            raise InputError(
                f"{origin}: needs a column for each class, in alphabetical order, but its shape is {counts.shape} "
                f"and the stimuli have {len(classes)} classes{hint}"
            )
        wide = Sheet(
            origin,
            ["image", *classes],
            lambda: ((at + 1, [str(at), *map(str, row)]) for at, row in enumerate(counts.tolist())),
        )
    else:
        wide = open_sheet(path, ["image", *classes], origin)
    answers = [name for name in wide.header if name.strip() and column_key(name) not in NOT_ANSWERS]
    known = {column_key(spelling) for name in classes for spelling in (name, name.rpartition("/")[2])}
    if classes and (strange := [name for name in answers if column_key(name) not in known]):
        raise InputError(f"{origin}: the column {strange[0]!r} is not a class of the stimuli; remove or rename it")
    kept = ["image", *filter(wide.has, ["label", "split"])]

    def lines() -> Lines:
        for line, cells in wide.rows([*kept, *answers]):
            for answer, count in zip(answers, cells[len(kept) :], strict=True):
                if count not in ("", "0", "0.0"):
                    yield line, [*cells[: len(kept)], answer, count]

    return Sheet(origin, [*kept, "response", "count"], lines)


def _triplet_votes(path: Path, origin: str) -> Sheet:
    with reading(origin):
        stored = load_json(path, origin)
        triplets = list(zip(stored["answers"], stored["agreement"], strict=True))

    def lines() -> Lines:
        with reading(origin):
            for at, ((reference, *options), counts) in enumerate(triplets, 1):
                for (chosen, other), count in zip((options, options[::-1]), counts, strict=True):
                    if count:
                        yield at, list(map(str, (reference, chosen, other, count)))

    return Sheet(origin, ["reference", "chosen", "other", "count"], lines)


def mturk(sheet: Sheet) -> Sheet:
    """A row for each numbered item of a HIT: `Input.image_3` and `Answer.label_3` become `…_N`."""
    numbered: dict[str, dict[str, int]] = defaultdict(dict)
    for position, name in enumerate(sheet.header):
        if match := NUMBERED.fullmatch(name):
            # Crowd elements store an answer under its name, or under that name and `.label`.
            numbered[f"{match[1]}N{match[3].removesuffix('.label')}"][match[2] + match[3]] = position
    numbers = sorted({re.sub(r"\D.*", "", key) for group in numbered.values() for key in group}, key=int)
    in_groups = {position for group in numbered.values() for position in group.values()}
    plain = [position for position in range(len(sheet.header)) if position not in in_groups]

    def item(cells: Sequence[str], number: str) -> Iterator[str]:
        for group in numbered.values():
            yield next((cells[at] for key, at in group.items() if re.sub(r"\D.*", "", key) == number and cells[at]), "")

    def lines() -> Lines:
        for line, given in sheet.lines():
            cells = [*given, *[""] * (len(sheet.header) - len(given))]  # rows lack Approve and Reject
            for number in numbers or [""]:
                yield line, [*(cells[at] for at in plain), *item(cells, number)]

    return replace(sheet, header=[*(sheet.header[at] for at in plain), *numbered], lines=lines)
