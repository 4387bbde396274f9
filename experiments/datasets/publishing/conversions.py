"""A dataset in the forms that other tools and people want. Each writes one file."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from experiments.datasets.folder import SIMULATED_WARNING, Manifest, PsychDataset
from experiments.datasets.tables import write_table


def whole_folder(dataset: PsychDataset, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in dataset.verify():
            packed = file.startswith(("images/", "parquet/"))
            archive.write(dataset.folder / file, file, zipfile.ZIP_STORED if packed else None)


def spreadsheet(dataset: PsychDataset, path: Path) -> None:
    """The byte-order mark makes Excel read UTF-8."""
    trials = dataset.trials()
    first = next(trials)
    rows = (trial.values() for trial in chain([first], trials))
    write_table(path, list(first), rows, simulated=False, encoding="utf-8-sig")  # a column says if it is simulated


def _counted(dataset: PsychDataset) -> Iterator[dict[str, Any]]:
    return (trial for trial in dataset.trials() if not trial["excluded"])


def things(dataset: PsychDataset, path: Path) -> None:
    """For SPoSE and VICE: 0-based indices, the odd one last. Every tenth triplet is held out."""
    index_of = {stimulus.image: index for index, stimulus in enumerate(dataset.stimuli)}
    texts = {name: io.StringIO() for name in ("train_90.txt", "test_10.txt")}
    in_training: set[int] = set()
    for number, trial in enumerate((trial for trial in _counted(dataset) if trial["response"]), 1):
        indices = [index_of[trial[column]] for column in dataset.manifest.image_columns]
        indices.append(indices.pop(int(trial["response"]) - 1))
        # Those programs count the items from the training file, so it must hold each of them.
        held_out = number % 10 == 0 and in_training.issuperset(indices)
        in_training.update(indices)
        texts["test_10.txt" if held_out else "train_90.txt"].write(" ".join(map(str, indices)) + "\n")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, text.getvalue())
        archive.writestr("unique_id.txt", "".join(f"{name}\n" for name in index_of))
        _mark(archive, dataset)


def psych_omniglot(dataset: PsychDataset, path: Path) -> None:
    """No header: two class numbers, two image paths, the RT in ms, and whether the answer was right."""
    stimuli = {stimulus.image: stimulus for stimulus in dataset.stimuli}
    classes = {label: number for number, label in enumerate(sorted({stimulus.label for stimulus in stimuli.values()}))}
    with ExitStack() as files:
        archive = files.enter_context(zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED))
        archive.writestr("classes.txt", "".join(f"{label}\n" for label in classes))
        _mark(archive, dataset)
        member = archive.open("psych-omniglot.csv", "w", force_zip64=True)
        writer = csv.writer(files.enter_context(io.TextIOWrapper(member, "utf-8", newline="")))
        for trial in (trial for trial in _counted(dataset) if trial["rt_ms"]):
            pair = stimuli[trial["left"]], stimuli[trial["right"]]
            paths = [f"./images/{stimulus.file}" if stimulus.file else f"./{stimulus.image}" for stimulus in pair]
            writer.writerow(
                [*(classes[stimulus.label] for stimulus in pair), *paths, round(trial["rt_ms"]), trial["correct"]]
            )


def _mark(archive: zipfile.ZipFile, dataset: PsychDataset) -> None:
    if dataset.manifest.simulated:
        archive.writestr("SIMULATED.txt", SIMULATED_WARNING + "\n")


class Conversion(NamedTuple):
    title: str
    ending: str
    write: Callable[[PsychDataset, Path], None]
    suits: Callable[[Manifest], bool]


CONVERSIONS = {
    "zip": Conversion("The whole dataset", ".zip", whole_folder, lambda manifest: True),
    "spreadsheet": Conversion("Trials for a spreadsheet", ".csv", spreadsheet, lambda manifest: manifest.trials > 0),
    "things": Conversion("THINGS triplet files", ".zip", things, lambda manifest: manifest.task == "triplet"),
    "psych-omniglot": Conversion(
        "Psych-Omniglot CSV", ".zip", psych_omniglot, lambda manifest: manifest.task == "2afc"
    ),
}
