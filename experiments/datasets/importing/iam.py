"""IAM's `lines.txt`, read as a stimulus table."""

import re
from collections.abc import Iterator
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.sheets import reading
from experiments.datasets.tables import Row

RECORD = re.compile(r"(\S+-\d+) (?:ok|err)(?: -?\d+){6} (.*)")


def _records(path: Path) -> Iterator[tuple[int, str]]:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip() and line[0] != "#")


def is_iam(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and any(RECORD.fullmatch(line) for _, line in [next(_records(path), (0, ""))])


def iam_rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Lines are grouped by writer if `forms.txt` lies beside the file, and otherwise by form."""
    forms = path.with_name("forms.txt")
    writers = dict(line.split()[:2] for _, line in _records(forms) if " " in line) if forms.exists() else {}
    for number, line in _records(path):
        if not (record := RECORD.fullmatch(line)):
            raise InputError(f"{path}, line {number}: this is not a record of IAM's lines.txt")
        form = record[1].rpartition("-")[0]
        yield (
            number,
            {"image": record[1], "label": "", "text": record[2].replace("|", " "), "group": writers.get(form, form)},
        )
