"""Storing and fetching datasets and runs, so that hosts need share no folder."""

import os
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from experiments.datasets.errors import InputError
from experiments.datasets.files import files_in, remove, scratch_in
from experiments.datasets.folder import CHECKSUM_LINE, CHECKSUMS, MANIFEST, STIMULI, PsychDataset
from experiments.hosting import storage
from experiments.hosting.locks import alone_on_this_host
from training.engine.results import RECORD, RunRecord


def put_dataset(dataset: PsychDataset) -> None:
    storage.put_new(dataset.folder)


def whole_dataset(digest: str) -> PsychDataset:
    """Each host fetches it once, and checks it against its hash."""
    folder = settings.DATASETS / digest
    if storage.has_bucket():
        _fetch_once(digest, folder, with_pictures=True)
    return PsychDataset(folder)


def dataset_tables(digest: str) -> PsychDataset:
    """Perhaps without its pictures, for hosts that only describe or check it."""
    if not storage.has_bucket() or (settings.DATASETS / digest).exists():
        return whole_dataset(digest)
    _fetch_once(digest, folder := settings.TABLES_CACHE / digest, with_pictures=False)
    return PsychDataset(folder)


def dataset_picture(digest: str, file: str) -> Path:
    stored = settings.DATASETS / digest / "images" / file
    if stored.exists() or not storage.has_bucket():
        return stored
    # Not in the dataset's folder, which is there only when it is whole.
    if not (alone := settings.PICTURE_CACHE / f"{digest}-{file}").exists():
        storage.copy(stored, alone)
    return alone


def _fetch_once(digest: str, folder: Path, *, with_pictures: bool) -> None:
    source = settings.DATASETS / digest
    if not folder.exists():
        with alone_on_this_host(f"{folder.parent.name}-{digest[:2]}"), scratch_in(folder.parent) as scratch:
            if folder.exists():
                return
            if not storage.copy(source / CHECKSUMS, scratch / CHECKSUMS) or PsychDataset(scratch).hash != digest:
                raise InputError(f"The dataset {digest[:16]}… is missing from the bucket, or has been changed there.")
            lines = (scratch / CHECKSUMS).read_text(encoding="utf-8").splitlines()
            names = [listed[2] for line in lines if (listed := CHECKSUM_LINE.fullmatch(line))]
            wanted = [Path(name) for name in names if with_pictures or _is_table(name)]
            storage.for_each(lambda name: storage.copy(source / name, scratch / name), wanted)
            PsychDataset(scratch).verify(only=None if with_pictures else _is_table)
            scratch.rename(folder)
    os.utime(folder)  # so that it is the last to leave the cache


def _is_table(name: str) -> bool:
    return name in (MANIFEST, STIMULI, "labels.csv") or name.startswith("parquet/trials-")


def delete_dataset(digest: str) -> None:
    storage.delete(settings.DATASETS / digest)
    remove(settings.TABLES_CACHE / digest)


def put_run(folder: Path) -> None:
    """Its record goes last, since a run counts as finished once that is there."""
    if (backbone := backbone_of(folder)) != folder:
        storage.put_new(backbone)
    storage.put(*(file for file in files_in(folder) if file.name != RECORD))
    storage.put(folder / RECORD)


def backbone_of(folder: Path) -> Path:
    record = RunRecord.model_validate_json((folder / RECORD).read_bytes())
    return Path(os.path.normpath(folder / (record.backbone_folder or ".")))


def stored_runs(sweep_folder: Path) -> set[Path]:
    return {file.parent for file in storage.listed(sweep_folder / "models") if file.name == RECORD}


def fetch_run(folder: Path, *, with_weights: bool) -> bool:
    """False if it is not stored. A copy that a lost attempt left on this host gives way to the stored one."""
    if (record := storage.read(folder / RECORD)) is None:
        return False
    if storage.has_bucket():
        if (folder / RECORD).exists() and (folder / RECORD).read_bytes() != record:
            remove(folder)
        for file in storage.listed(folder):
            if with_weights or file.suffix != ".safetensors":
                storage.fetch(file)
        if with_weights and (backbone := backbone_of(folder)) != folder:
            storage.fetch_folder(backbone)
    return True


def fetch_runs(folders: Iterable[Path], *, with_weights: bool) -> None:
    if storage.has_bucket():
        storage.for_each(lambda folder: fetch_run(folder, with_weights=with_weights), folders)
