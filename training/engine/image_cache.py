"""Images are decoded once, into a memory-mapped array that every run and later sweep shares."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from experiments.datasets.files import atomically
from experiments.datasets.progress import Progress
from experiments.datasets.sections import fingerprint


def decoded_images(paths: Sequence[Path], size: int, cache: Path, progress: Progress) -> NDArray[np.uint8]:
    """Images × size × size × RGB. Whole images are resized, not cropped. File names must identify content."""
    cached = cache / f"{fingerprint([path.name for path in paths], size)}.npy"
    if not cached.exists():
        with atomically(cached) as scratch, scratch.open("wb") as file, ThreadPoolExecutor(os.cpu_count()) as pool:
            header = {"descr": "|u1", "fortran_order": False, "shape": (len(paths), size, size, 3)}
            np.lib.format.write_array_header_1_0(file, header)
            for done, pixels in enumerate(pool.map(lambda path: _decode(path, size), paths), 1):
                file.write(pixels)
                progress("Decoding images", done, len(paths))
    return np.load(cached, mmap_mode="r")


def _decode(path: Path, size: int) -> bytes:
    with Image.open(path) as image:
        return image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC).tobytes()
