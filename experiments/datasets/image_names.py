"""How paths give labels and splits, and how tables name images."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from urllib.parse import unquote, urlsplit

from experiments.datasets.errors import first_few

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}


def _shared_depth(folders: Sequence[list[str]]) -> int:
    return len(os.path.commonprefix(folders))  # noqa: RUF071 (these are lists of folders, not strings)


def labels_and_splits(paths: Sequence[str]) -> list[tuple[str, str]]:
    """A label is the folder path, less what all images share. Top folders such as `train` are splits."""
    folders = [path.split("/")[:-1] for path in paths]
    depth = _shared_depth(folders)
    folders = [parts[depth:] for parts in folders]
    splits = [SPLIT_WORDS.get(parts[0].casefold(), "") if parts else "" for parts in folders]
    # Next to `cat` and `dog`, a folder named `train` holds pictures of trains.
    if not all(splits):
        return [("/".join(parts), "") for parts in folders]
    depth = 1 + _shared_depth([parts[1:] for parts in folders])
    return [("/".join(parts[depth:]), split) for parts, split in zip(folders, splits, strict=True)]


def in_natural_order(path: str) -> tuple[str, list[str | int]]:
    """Frame 2 comes before frame 10."""
    folder, _, name = path.rpartition("/")
    return folder, [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]


class ImageNames:
    """Finds an image by any unambiguous end of its path, also behind other folders or a web address."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        self._shared = _shared_depth([path.split("/")[:-1] for path in self._paths])
        self._found: dict[str, str] = {}

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._paths:
            for ending in _endings(path.casefold()):
                index[ending].append(path)
                index[ending.rpartition(".")[0]].append(path)
        return index

    def find(self, name: str) -> str:
        """The image's full path. Raises LookupError, with a reason that a user can act on."""
        if name in self._paths:
            return name
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> str:
        spelling = unquote(urlsplit(name).path) if "://" in name else name
        spelling = unicodedata.normalize("NFC", spelling).replace("\\", "/").removeprefix("./")
        for dropped, ending in enumerate(_endings(spelling)):
            found = self._by_ending.get(ending.casefold(), [])
            if dropped:  # `dog/1.png` must not pass for `cat/1.png`
                found = [path for path in found if path.count("/") - ending.count("/") <= self._shared]
            found = [path for path in found if f"/{path}".endswith(f"/{ending}")] or found
            if len(found) == 1:
                return found[0]
            if found:
                raise LookupError(f"image {name!r} could be any of {first_few(sorted(found))}")
        similar = self._by_ending.get(spelling.rpartition("/")[2].casefold())
        hint = f"did you mean {min(similar)!r}?" if similar else f"paths look like {min(self._paths)!r}"
        raise LookupError(f"there is no image {name!r}; {hint}")


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[depth:]) for depth in range(len(parts))]
