"""The folder of results. All of it is a copy of what FECHNER_HOME keeps.

A list in the folder names every file that Fechner wrote there. No other file is ever replaced or removed.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, files_in
from experiments.datasets.folder import PsychDataset
from experiments.datasets.importing.rows import Unused
from experiments.datasets.tables import write_table
from experiments.hosting.storage import fetch, fetch_folder
from training.runs.models import Sweep
from training.runs.sweeps import PAPER, SWEEP_TABLES

LISTING = ".fechner-results"


def _written(out: Path) -> set[str]:
    listed = (out / LISTING).read_text(encoding="utf-8").splitlines() if (out / LISTING).exists() else []
    return {name for name in listed if name and not name.startswith("/") and ".." not in name.split("/")}


def _refuse_strangers(out: Path, names: list[str]) -> None:
    written = _written(out)
    for name in names:
        if name not in written and (out / name).exists():
            raise InputError(
                f"--out: {out / name} was not written by Fechner, and is in the way; choose another folder"
            )


def check_out_folder(out: Path, inputs: Sequence[Path]) -> None:
    replaced = {(out / name).resolve() for name in _written(out)}
    if needed := next((file for file in inputs if file.resolve() in replaced), None):
        raise InputError(f"--out: the new results would replace {needed}, which this file reads; choose another folder")
    existing = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"--out: {existing} is not a folder that can be written to")
    folders = [] if (out / LISTING).exists() else ["dataset", "models"]
    _refuse_strangers(out, ["labels.csv", "unused.csv", *SWEEP_TABLES, *folders])


def holds_training(out: Path) -> bool:
    return not _written(out).isdisjoint(SWEEP_TABLES)


def write_outputs(
    out: Path, dataset: PsychDataset, unused_rows: list[list[str | int]], sweep: Sweep | None = None
) -> None:
    """Earlier outputs that are not written again are removed, so that all of the folder comes from one experiment."""
    sources = _files_of(dataset.folder, "dataset") | {"labels.csv": dataset.folder / "labels.csv"}
    if sweep:
        sources |= _files_of(sweep.folder / "models", "models") | _files_of(fetch_folder(sweep.folder / PAPER), PAPER)
        sources |= {name: sweep.folder / name for name in SWEEP_TABLES if fetch(sweep.folder / name).exists()}
    writers: dict[str, Callable[[Path], object]] = {
        name: partial(shutil.copyfile, path) for name, path in sources.items()
    }
    if unused_rows:
        writers["unused.csv"] = lambda path: write_table(path, Unused.COLUMNS, unused_rows, simulated=False)

    _refuse_strangers(out, list(writers))
    stale = _written(out) - writers.keys()
    _list(out, [*stale, *writers])  # first, so that an interruption leaves no file unlisted
    for name in stale:
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((out / name).parent)  # only empty ones
    for name, write in writers.items():
        with atomically(out / name) as scratch:
            write(scratch)
    _list(out, list(writers))


def _files_of(folder: Path, name: str) -> dict[str, Path]:
    return {f"{name}/{path.relative_to(folder).as_posix()}": path for path in files_in(folder)}


def _list(out: Path, names: list[str]) -> None:
    with atomically(out / LISTING) as scratch:
        scratch.write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8")
