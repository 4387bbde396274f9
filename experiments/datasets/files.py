"""Writing so that a crash leaves either the whole thing or nothing."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """An unused path in `folder`. Whatever is left there afterwards is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / f"{PARTIAL}{uuid.uuid4().hex}"
    try:
        yield scratch
    finally:
        remove(scratch)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Write a file or folder at the yielded path; it replaces `target` only if the block succeeds."""
    with scratch_in(target.parent) as scratch:
        yield scratch
        if scratch.is_dir():
            remove(target)
        scratch.replace(target)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def files_in(path: Path) -> list[Path]:
    """The file itself, or those at any depth in the folder. Half-written ones are left out."""
    found = [path] if path.is_file() else []
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(PARTIAL)]
        found += [Path(parent, name) for name in names if not name.startswith(PARTIAL)]
    return sorted(found)
