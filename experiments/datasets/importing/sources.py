"""The files behind `responses.file`, each with the tool that wrote it and the meaning of its columns."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from experiments.datasets.errors import InputError
from experiments.datasets.importing import formats
from experiments.datasets.importing.mapping import HINTS, Source, Tool
from experiments.datasets.importing.section import ResponsesSection
from experiments.datasets.sheets import ENDINGS, Sheet, open_sheet, reading

MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 20 * 10**9


def _is_table(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() in ENDINGS and not any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)


@contextmanager
def _files(given: Path) -> Iterator[dict[str, Path]]:
    """By the name that messages use."""
    if given.is_dir():
        inside = {path.relative_to(given).as_posix(): path for path in given.rglob("*") if path.is_file()}
        yield {f"{given}/{name}": path for name, path in sorted(inside.items()) if _is_table(name)}
    elif given.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory() as scratch:
            yield _unpack(given, Path(scratch))
    else:
        yield {str(given): given}


def _unpack(given: Path, scratch: Path) -> dict[str, Path]:
    files = {}
    with reading(given), zipfile.ZipFile(given) as archive:
        members = sorted((m for m in archive.infolist() if _is_table(m.filename)), key=lambda member: member.filename)
        if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(f"{given}: over the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES // 10**9} GB")
        for number, member in enumerate(members):
            # Under a name of our own, so that none can point elsewhere.
            path = files[f"{given}/{member.filename}"] = scratch / f"{number}{PurePosixPath(member.filename).suffix}"
            with archive.open(member) as packed, path.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
    return files


@contextmanager
def open_sources(section: ResponsesSection, classes: Sequence[str] = ()) -> Iterator[list[Source]]:
    with _files(section.file) as files:
        if any(origin.endswith("/croissant.json") for origin in files):
            raise InputError(f"{section.file}: this is a frozen dataset already; import it as one from another Fechner")
        if not files:
            raise InputError(f"{section.file}: holds no tables (looked for {', '.join(ENDINGS)})")
        yield [Source(*_open(section, path, origin, classes), section) for origin, path in files.items()]


def _open(section: ResponsesSection, path: Path, origin: str, classes: Sequence[str]) -> tuple[Sheet, Tool]:
    if section.format == "things":
        return formats.things(path, origin), "THINGS"
    if section.format == "psych-omniglot":
        return formats.psych_omniglot(path, origin), "Psych-Omniglot"
    if section.format == "votes":
        return formats.votes(path, origin, classes), "vote counts"

    sheet = open_sheet(path, [*HINTS, *filter(None, section.columns.values()), *section.where], origin)
    if sheet.has("Submission id") and sheet.has("Time taken"):
        raise InputError(
            f"{origin}: this is Prolific's list of submissions, which has no stimuli, answers or RTs; "
            "import the data that your experiment saved"
        )
    if sheet.has("HITId") and sheet.has("WorkerId"):
        return formats.mturk(sheet), "Mechanical Turk"
    if sheet.has("psychopyVersion"):
        return sheet, "PsychoPy"
    if sheet.has("trial_type") and sheet.has("time_elapsed"):
        return sheet, "jsPsych"
    return sheet, "a table"
