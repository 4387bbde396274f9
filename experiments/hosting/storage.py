"""The files that all processes share. Each is known by its path in FECHNER_HOME.

Without a bucket, that path is the file. With one, the bucket has the same layout and is the truth, and the path is this
host's copy. A writer calls `put` before any row names a file, and a reader calls `fetch` before it opens one.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from django.conf import settings

from experiments.datasets.files import PARTIAL, atomically, files_in, remove, scratch_in
from experiments.datasets.progress import Progress, unwatched

if TYPE_CHECKING:
    from experiments.hosting.bucket import Bucket

AT_ONCE = 8
FILES_PER_BATCH = 512


def has_bucket() -> bool:
    return bool(settings.STORAGE_URL)


@cache
def _bucket_at(url: str) -> "Bucket":
    from experiments.hosting.bucket import Bucket

    return Bucket(urlsplit(url).netloc, urlsplit(url).path.strip("/"))


def _bucket() -> "Bucket":
    return _bucket_at(settings.STORAGE_URL)


def _key(path: Path) -> str:
    return path.relative_to(settings.FECHNER_HOME).as_posix()


def for_each(
    act: Callable[[Path], object], paths: Iterable[Path], activity: str = "", progress: Progress = unwatched
) -> None:
    """Several at a time, since each mostly waits for a disk or the network."""
    every = list(paths)
    with ThreadPoolExecutor(AT_ONCE) as threads:
        for start in range(0, len(every), FILES_PER_BATCH):
            done = len(list(threads.map(act, every[start : start + FILES_PER_BATCH])))
            progress(activity, start + done, len(every))


def listed(folder: Path, beginning: str = "") -> list[Path]:
    """The stored files, at any depth, whose path in the folder begins so."""
    if has_bucket():
        return [settings.FECHNER_HOME / key for key in _bucket().keys(f"{_key(folder)}/{beginning}")]
    parts = (part for part in folder.glob(f"{beginning}*") if not part.name.startswith(PARTIAL))
    return [file for part in parts for file in files_in(part)]


def put(*files: Path) -> None:
    """Afterwards they outlive this host or, without a bucket, a power cut. They replace any that are stored."""
    if has_bucket():
        bucket = _bucket()
        for_each(lambda file: bucket.upload(file, _key(file)), files)
    else:
        flush(files, settings.FECHNER_HOME)


def flush(files: Sequence[Path], top: Path) -> None:
    """To the disk, with the folders that lead to them from `top`."""
    if len(files) > FILES_PER_BATCH:  # one wait for the disk, and not one for each
        os.sync()
        return
    folders = {folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)}
    for_each(_flush, [*files, *(folder for folder in folders if folder.is_relative_to(top))])


def _flush(path: Path) -> None:
    with suppress(FileNotFoundError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def put_new(folder: Path, files: Iterable[Path] | None = None) -> None:
    """For files that never change: all in the folder, or those given."""
    stored = listed(folder) if has_bucket() else []
    put(*set(files_in(folder) if files is None else files).difference(stored))


def fetch(file: Path) -> Path:
    """For a file that never changes. If none is stored, the path leads to nothing."""
    if has_bucket():
        try:
            os.utime(file)  # so that it is the last to leave the cache
        except FileNotFoundError:
            _bucket().download(_key(file), file)
    return file


def fetch_all(files: Iterable[Path]) -> None:
    if has_bucket():
        for_each(fetch, files)


def fetch_folder(folder: Path) -> Path:
    if has_bucket():
        fetch_all(listed(folder))
    return folder


def copy(file: Path, target: Path) -> bool:
    """Write what is stored now to `target`. False if nothing is."""
    if has_bucket():
        return _bucket().download(_key(file), target)
    try:
        with atomically(target) as scratch:
            shutil.copyfile(file, scratch)
    except FileNotFoundError:
        return False
    return True


def read(file: Path) -> bytes | None:
    """What is stored now, whatever this host's copy holds."""
    if not has_bucket():
        return file.read_bytes() if file.exists() else None
    with scratch_in(settings.CACHE) as scratch:
        return scratch.read_bytes() if copy(file, scratch) else None


def delete(path: Path) -> None:
    """A file or a folder. Other hosts drop their copies when they next tidy up."""
    if has_bucket():
        for_each(lambda file: _bucket().delete(_key(file)), [*listed(path), path])
    remove(path)
