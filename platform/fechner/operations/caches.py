"""Keeping what a host can make or fetch again within FECHNER_CACHE_GB."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from experiments.datasets.files import PARTIAL, files_in, remove, scratch_in
from experiments.hosting.storage import has_bucket
from training.runs.models import Dataset, Job, StudyDraft, Sweep
from training.runs.sweeps import ATTACHMENTS

MINUTE, HOUR, DAY = 60, 3600, 86400
# The database needs this room more than any cache does.
KEEP_FREE_BYTES = 10**9


class Entry(NamedTuple):
    used_at: float
    size: int
    path: str
    may_go: bool


def _shelves() -> dict[Path, float]:
    """Each with how long after its last use an entry may still be open, or waiting to be stored."""
    made = {settings.PICTURE_CACHE: 0, settings.DECODED_CACHE: 10 * MINUTE, settings.TABLES_CACHE: 10 * MINUTE}
    fetched = {settings.DATASETS: HOUR, settings.DATASETS / ATTACHMENTS: DAY, settings.SWEEPS: HOUR}
    return made | (fetched | {settings.IMAGE_STORE: DAY} if has_bucket() else {})


def _in_use() -> set[str]:
    sweeps = Sweep.objects.filter(status__in=Sweep.UNFINISHED)
    return {name for names in sweeps.values_list("key", "dataset__hash", "targets__hash") for name in names if name}


def _children(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(FileNotFoundError), os.scandir(folder) as found:
        yield from found


def entries() -> list[Entry]:
    found, in_use, now = [], _in_use(), time.time()
    for shelf, rest_s in _shelves().items():
        for child in _children(shelf):
            if child.name.startswith(PARTIAL) or child.name == ATTACHMENTS:
                continue
            with suppress(FileNotFoundError):
                stats = [file.stat() for file in files_in(Path(child))] if child.is_dir() else [child.stat()]
                used_at = max([child.stat().st_mtime, *(max(stat.st_mtime, stat.st_atime) for stat in stats)])
                is_needed = child.name in in_use or (in_use and shelf.name == ATTACHMENTS) or now - used_at < rest_s
                # A lock is small, and may have been held for hours.
                if not child.name.endswith(".lock") or now - used_at > 7 * DAY:
                    found.append(Entry(used_at, sum(stat.st_size for stat in stats), child.path, not is_needed))
    return found


def trim() -> None:
    """What has been unused for longest goes first."""
    _drop_leftovers()
    found = entries()
    over_limit = sum(entry.size for entry in found) - settings.CACHE_BYTES
    excess = max(over_limit, KEEP_FREE_BYTES - shutil.disk_usage(settings.FECHNER_HOME).free)
    for entry in sorted(found):
        if excess > 0 and entry.may_go:
            _drop(Path(entry.path))
            excess -= entry.size


def _drop(path: Path) -> None:
    """In one step, so that nobody takes half of a folder for the whole."""
    with suppress(FileNotFoundError), scratch_in(path.parent) as leaving:
        path.rename(leaving)


def _drop_leftovers() -> None:
    """Of processes that were killed while writing."""
    folders = {settings.CACHE, settings.UPLOADS, settings.IMAGE_STORE, settings.DATASETS, *_shelves()}
    for leftover in (
        Path(child) for folder in folders for child in _children(folder) if child.name.startswith(PARTIAL)
    ):
        with suppress(FileNotFoundError):
            if all(time.time() - path.stat().st_mtime > DAY for path in (leftover, *leftover.rglob("*"))):
                remove(leftover)


def drop_private_copies() -> None:
    """Erased datasets, and uploads that have been read, must leave every host that fetched them."""
    if not has_bucket():
        return
    erased = Dataset.objects.filter(status=Job.Status.ERASED).values_list("hash", flat=True)
    kept = Dataset.objects.exclude(status=Job.Status.ERASED).values("hash")
    for digest in erased.exclude(hash__in=kept).exclude(hash=""):
        for shelf in (settings.DATASETS, settings.TABLES_CACHE):
            if (shelf / digest).exists():
                _drop(shelf / digest)
    for upload in _children(settings.UPLOADS):
        imports, drafts = Dataset.objects.filter(upload=upload.name), StudyDraft.objects.filter(key=upload.name)
        if upload.name.startswith(PARTIAL) or imports.filter(hash="").exists() or drafts.filter(stimuli=[]).exists():
            continue
        # With no row, it was discarded, or else is still on its way to the bucket.
        if imports.exists() or drafts.exists() or time.time() - upload.stat().st_mtime > HOUR:
            _drop(Path(upload))
