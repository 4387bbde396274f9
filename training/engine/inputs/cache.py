"""Arrays that are made once, and then read from a memory-mapped file, so that memory does not grow with a dataset."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from experiments.datasets.files import atomically
from experiments.datasets.progress import Progress

DECODED_AT_ONCE = 256
Source = TypeVar("Source")


class ArrayCache:
    """An array for each row of a dataset. They may differ in their first axis."""

    def __init__(self, folder: Path, count: int, make: Callable[[], Iterable[tuple[int, NDArray[Any]]]]) -> None:
        """`make` gives rows and their arrays, in any order. It is called only if `folder` is not there yet."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{folder.name}.lock"):  # each GPU's trainer may want it at once
            if not folder.exists():
                _write(folder, count, make())
        os.utime(folder)  # a bounded cache drops what has been unused for longest
        with np.load(folder / "index.npz") as index:
            self.starts, self.lengths, nothing = index["starts"], index["lengths"], index["nothing"]
        self._values = np.asarray(np.memmap(folder / "values", nothing.dtype, "r")).reshape(-1, *nothing.shape[1:])

    def __getitem__(self, row: int) -> NDArray[Any]:
        return self._values[self.starts[row] : self.starts[row] + self.lengths[row]]

    @property
    def table(self) -> NDArray[Any]:
        """All arrays end to end, in the order in which they were made."""
        return self._values

    def stacked(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Shorter arrays are filled up with zeros."""
        lengths = self.lengths[rows]
        if lengths.max() == 1:
            return self._values[self.starts[rows], None]
        batch = np.zeros((len(rows), lengths.max(), *self._values.shape[1:]), self._values.dtype)
        for padded, row, length in zip(batch, rows, lengths, strict=True):
            padded[:length] = self[row]
        return batch


def _write(folder: Path, count: int, arrays: Iterable[tuple[int, NDArray[Any]]]) -> None:
    starts, lengths = np.zeros((2, count), np.int64)
    with atomically(folder) as scratch:
        scratch.mkdir()
        with (scratch / "values").open("wb") as file:
            written = 0
            for row, array in arrays:
                starts[row], lengths[row] = written, len(array)
                written += len(array)
                file.write(np.ascontiguousarray(array).data)
            file.flush()
            os.fsync(file.fileno())  # after a power cut, a file of zeros would pass for images
        np.savez(scratch / "index.npz", starts=starts, lengths=lengths, nothing=array[:0])


def decode_all(
    sources: Sequence[Source], decode: Callable[[Source], NDArray[np.uint8]], progress: Progress
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(sources), DECODED_AT_ONCE):
            for row, pixels in enumerate(pool.map(decode, sources[start : start + DECODED_AT_ONCE]), start):
                yield row, pixels
                progress("Decoding images", row + 1, len(sources))
