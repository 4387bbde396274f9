"""How paths give labels and splits, and how tables name images."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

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


class ImageNames:
    """Finds an image by its path, with or without the folders that all images share."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        shared = _shared_depth([path.split("/")[:-1] for path in self._paths])
        self._by_spelling: dict[str, set[str]] = defaultdict(set)
        self._by_file_name: dict[str, str] = {}
        for path in sorted(self._paths):
            parts = path.split("/")
            self._by_file_name[parts[-1].casefold()] = path
            for depth in range(shared + 1):
                spelling = "/".join(parts[depth:])
                self._by_spelling[spelling].add(path)
                self._by_spelling["\0" + spelling.casefold()].add(path)

    def find(self, name: str) -> str:
        """The image's full path. Raises LookupError, with a reason that a user can act on."""
        if name in self._paths:
            return name
        spelling = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
        found = self._by_spelling.get(spelling) or self._by_spelling.get("\0" + spelling.casefold(), set())
        if len(found) == 1:
            return next(iter(found))
        if found:
            raise LookupError(f"image {name!r} could be any of {first_few(sorted(found))}")
        similar = self._by_file_name.get(spelling.rpartition("/")[2].casefold())
        hint = f"did you mean {similar!r}?" if similar else f"paths look like {min(self._paths)!r}"
        raise LookupError(f"there is no image {name!r}; {hint}")
