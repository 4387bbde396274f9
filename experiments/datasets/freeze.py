"""Writing a Psych-* folder. Equal input gives an equal hash, and a half-written folder is never seen."""

import json
import shutil
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from experiments.datasets import folder as layout
from experiments.datasets.batches import batches
from experiments.datasets.errors import InputError
from experiments.datasets.files import scratch_in
from experiments.datasets.folder import Manifest, PsychDataset, Publication, sha256_of
from experiments.datasets.images import MAX_TOTAL_BYTES
from experiments.datasets.labels import RtLabel, Tally
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.publishing import metadata
from experiments.datasets.publishing.card import dataset_card
from experiments.datasets.publishing.codebook import STIMULUS_COLUMNS, trial_columns
from experiments.datasets.records import SPLITS, Column, LabelledStimulus, Stimulus, TrialTable
from experiments.datasets.sheets import reading
from experiments.datasets.tables import write_table

LABEL_COLUMNS = ("image", "split", "judgments", "accuracy", "rt_ms")
STIMULI_PER_BATCH = 100  # each brings its image along


@dataclass(frozen=True)
class Edition:
    name: str
    seed: int = 0
    version: int = 1
    rt_label: RtLabel = "model"
    publication: Publication = Publication()  # noqa: RUF009 (it is frozen)


def freeze(
    edition: Edition,
    stimuli: Sequence[Stimulus],
    table: TrialTable,
    store: Path,
    datasets: Path,
    progress: Progress = unwatched,
) -> PsychDataset:
    """Write the dataset into `datasets`, in a folder named by its hash. `store` holds the images."""
    from experiments.datasets.publishing.arrow_tables import with_pictures, write_tables  # 40 MB; see `Tally.labels`

    with scratch_in(datasets) as folder:
        for part in ("images", "data", "parquet"):
            (folder / part).mkdir(parents=True)
        files = sorted({stimulus.file for stimulus in stimuli} - {""})
        for done, file in enumerate(files, 1):
            shutil.copyfile(store / file, folder / "images" / file)
            progress(f"Freezing {edition.name}", done, len(files))

        tally = Tally(stimuli, table)
        columns: dict[str, Sequence[Column]] = {"stimuli": STIMULUS_COLUMNS}
        parquet = {}
        if table.task:
            columns["trials"] = trial_columns(table)
            parquet["trials"] = write_tables(
                folder, layout.TRIALS_CSV, "trials", columns["trials"], _trial_batches(stimuli, table, tally)
            )
        labels = tally.labels(edition.rt_label)
        pictures = with_pictures(folder / "images") if files else None
        rows = _write_labels(folder, labels.stimuli, table.simulated)
        parquet["stimuli"] = write_tables(folder, layout.STIMULI_CSV, "stimuli", STIMULUS_COLUMNS, rows, pictures)

        in_split = Counter(stimulus.split for stimulus in stimuli)
        manifest = Manifest(
            name=f"Psych-{edition.name}" if table.task else edition.name,
            version=edition.version,
            task=table.task,
            image_columns=list(table.image_columns),
            simulated=table.simulated,
            seed=edition.seed,
            images={split: in_split[split] for split in SPLITS},
            has_pictures=bool(files),
            classes=len({stimulus.label for stimulus in stimuli} - {""}),
            participants=len(tally.participants.keys() - {""}),
            trials=tally.trials,
            exclusions=dict(sorted(tally.exclusions.items())),
            images_with_rt=sum(stimulus.rt_ms is not None for stimulus in labels.stimuli),
            rt_label=edition.rt_label,
            rt_ceiling_ms=labels.rt_ceiling_ms,
            statistics=labels.statistics,
            publication=edition.publication,
            notes=[*table.notes, *_generation_notes(stimuli), *_duplicate_notes(stimuli)],
        )
        _describe(folder, manifest, columns, parquet)
        paths = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        with ThreadPoolExecutor(2) as threads:
            digests = threads.map(sha256_of, [folder / path for path in paths])
        sums = "".join(f"{digest}  {path}\n" for digest, path in zip(digests, paths, strict=True))
        (folder / layout.CHECKSUMS).write_text(sums, encoding="utf-8")
        return _shelve(folder, datasets)


def adopt(source: Path, datasets: Path) -> PsychDataset:
    """Copy in a dataset that was frozen elsewhere, from its folder or a zip of that. It keeps its hash."""
    with scratch_in(datasets) as folder:
        if source.is_dir():
            for file in PsychDataset(source).verify():
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / file, folder / file)
        else:
            _unzip(source, folder)
            PsychDataset(folder).verify()
        return _shelve(folder, datasets)


def _unzip(source: Path, folder: Path) -> None:
    """Only the files that the dataset lists."""
    with reading(source), zipfile.ZipFile(source) as archive:
        found = [name for name in archive.namelist() if name.rpartition("/")[2] == layout.CHECKSUMS]
        if len(found) != 1:
            raise InputError(f"{source}: should hold one Psych dataset, with its {layout.CHECKSUMS}")
        if sum(member.file_size for member in archive.infolist()) > MAX_TOTAL_BYTES:
            raise InputError(f"{source}: unpacks to over the limit of {MAX_TOTAL_BYTES // 10**9} GB")
        with archive.open(found[0]) as lines:
            listed = [match[2] for line in lines if (match := layout.CHECKSUM_LINE.fullmatch(line.decode().strip()))]
        for file in [layout.CHECKSUMS, *listed]:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            with (
                archive.open(found[0].removesuffix(layout.CHECKSUMS) + file) as packed,
                (folder / file).open("wb") as out,
            ):
                shutil.copyfileobj(packed, out)


def _shelve(folder: Path, datasets: Path) -> PsychDataset:
    frozen = datasets / PsychDataset(folder).hash
    if not frozen.exists():
        folder.rename(frozen)
    return PsychDataset(frozen)


def _trial_batches(stimuli: Sequence[Stimulus], table: TrialTable, tally: Tally) -> Iterator[list[Any]]:
    """In the order of `trial_columns`."""
    # The last entries stand for NO_IMAGE.
    names = np.array([*(stimulus.image for stimulus in stimuli), ""], dtype=object)
    split_bits = np.array([*(1 << SPLITS.index(stimulus.split) for stimulus in stimuli), 0])
    # By the bits of a trial's splits. A catch trial may show no stimulus at all.
    split_names = np.array(["train", "train", "val", "mixed", "test", "mixed", "mixed", "mixed"], dtype=object)
    for batch in batches(table.trials):
        tally.add(batch)
        splits = split_names[np.bitwise_or.reduce(split_bits[batch.images], axis=1)]
        yield [
            batch["participant"],
            batch["number"],
            *names[batch.images.T].tolist(),
            [names[judged[0]] if table.task == "matching" else "" for judged in batch["judged"]],
            [given or found for given, found in zip(batch["split"], splits, strict=True)],
            *(batch[field] for field in ("condition", "perturbation", "level", "expected", "response")),
            np.ma.masked_invalid(batch.numbers("correct").round(4)),
            batch["rt_ms"],
            batch["excluded"],
            *zip(*batch["details"], strict=True),
            [table.simulated] * len(splits),
        ]


def _write_labels(folder: Path, labelled: list[LabelledStimulus], simulated: bool) -> Iterator[list[Any]]:
    """Then yields batches of the stimulus table, whose columns are the record's fields in order."""
    names = [field.name for field in fields(LabelledStimulus)]
    values = attrgetter(*names)
    with (folder / layout.STIMULI).open("w", encoding="utf-8") as lines:
        lines.writelines(
            json.dumps(dict(zip(names, values(s), strict=True)), ensure_ascii=False) + "\n" for s in labelled
        )
    write_table(folder / "labels.csv", LABEL_COLUMNS, map(attrgetter(*LABEL_COLUMNS), labelled), simulated=simulated)
    for start in range(0, len(labelled), STIMULI_PER_BATCH):
        columns = zip(*map(values, labelled[start : start + STIMULI_PER_BATCH]), strict=True)
        yield [[json.dumps(v, ensure_ascii=False) if type(v) is dict else v for v in column] for column in columns]


def _describe(folder: Path, manifest: Manifest, columns: metadata.Columns, parquet: dict[str, dict[str, str]]) -> None:
    entries = ((table, *column) for table, of_table in columns.items() for column in of_table)
    write_table(
        folder / "codebook.csv", ["table", "column", "type", "description"], entries, simulated=manifest.simulated
    )
    (folder / "README.md").write_text(dataset_card(manifest, parquet), encoding="utf-8")
    for name, content in {
        layout.MANIFEST: manifest.model_dump(),
        "dataset_description.json": metadata.psych_ds(manifest, columns),
        "croissant.json": metadata.croissant(manifest, columns),
    }.items():
        (folder / name).write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _generation_notes(stimuli: Sequence[Stimulus]) -> Iterator[str]:
    if count := sum(stimulus.generated for stimulus in stimuli):
        yield f"{count:,} of the training images were generated by a DCGAN, which learnt from the others."


def _duplicate_notes(stimuli: Sequence[Stimulus]) -> Iterator[str]:
    copies = defaultdict(list)
    for stimulus in stimuli:
        if stimulus.file:
            copies[stimulus.file].append(stimulus)
    if duplicated := [same for same in copies.values() if len(same) > 1]:
        first, second, *_ = duplicated[0]
        yield f"{len(duplicated):,} files are there under several names, such as {first.image!r} and {second.image!r}."
        # Our own splits keep identical files together, but a user's may not.
        for what, key in (("split", attrgetter("split")), ("class", attrgetter("label"))):
            if differing := sum(len(set(map(key, same))) > 1 for same in duplicated):
                yield f"{differing:,} of them are in more than one {what}."
