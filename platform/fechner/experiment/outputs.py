"""The folder of results. All of it is a copy of what FECHNER_HOME keeps."""

import os
import shutil
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, remove
from experiments.datasets.folder import PsychDataset
from training.runs.models import Sweep

SWEEP_OUTPUTS = ("results.csv", "comparisons.csv", "report.html", "models")
OUTPUTS = ("dataset", "labels.csv", *SWEEP_OUTPUTS)
MARKER = ".fechner-results"


def check_out_folder(out: Path) -> None:
    """Outputs replace earlier outputs, and never a user's own files of the same name."""
    existing = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"--out: {existing} is not a folder that can be written to")
    for name in () if (out / MARKER).exists() else OUTPUTS:
        if (out / name).exists():
            raise InputError(
                f"--out: {out / name} was not written by Fechner and would be replaced; choose another folder"
            )


def write_dataset(out: Path, dataset: PsychDataset) -> None:
    check_out_folder(out)  # collecting may have taken days
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()
    # Earlier results must not stand beside a dataset that they do not come from.
    for name in SWEEP_OUTPUTS:
        remove(out / name)
    _copy(dataset.folder, out / "dataset")
    _copy(dataset.folder / "labels.csv", out / "labels.csv")


def write_sweep(out: Path, sweep: Sweep) -> None:
    for name in SWEEP_OUTPUTS:
        _copy(sweep.folder / name, out / name)


def _copy(source: Path, target: Path) -> None:
    with atomically(target) as scratch:
        if source.is_dir():
            shutil.copytree(source, scratch, ignore=shutil.ignore_patterns(".partial-*"))
        else:
            shutil.copyfile(source, scratch)
