"""Carries out an `Order`, given as JSON, and prints events. It is a process of its own because it needs torch."""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from experiments.datasets.errors import InputError
from experiments.datasets.progress import Progress, throttled
from training.engine.counterparts.dcgan import train_generator
from training.engine.counterparts.section import Order
from training.engine.device import choose_hardware, tune_process
from training.engine.events import Activity, Event, Failed
from training.engine.inputs.cache import ArrayCache, decode_all

DRAWN_AT_ONCE = 256


def generate(order: Order, progress: Progress) -> None:
    section, hardware = order.section, choose_hardware(order.section.device)
    sizes, modes = zip(*map(_size_and_mode, order.images), strict=True)
    mode = "L" if set(modes) <= {"1", "L"} else "RGB"
    classes = torch.from_numpy(np.unique(order.labels, return_inverse=True)[1]).to(hardware.device)

    def decode(path: Path) -> NDArray[np.uint8]:
        with Image.open(path) as image:
            square = image.convert(mode).resize((section.size, section.size), Image.Resampling.BICUBIC)
            return np.atleast_3d(np.asarray(square))[None]

    def real_images(rows: Tensor) -> Tensor:
        return hardware.send(torch.from_numpy(pixels.stacked(rows.numpy())[:, 0])).permute(0, 3, 1, 2) / 127.5 - 1

    pixels = ArrayCache(order.out / ".pixels", len(order.images), partial(decode_all, order.images, decode, progress))
    torch.manual_seed(order.seed)
    generator = train_generator(real_images, classes, section.steps, progress).requires_grad_(False)
    for copy, rows in product(range(section.per_image), torch.arange(len(classes)).split(DRAWN_AT_ONCE)):
        drawn = (127.5 * (generator(real_images(rows), classes[rows]) + 1)).round().byte()
        for row, image in zip(rows.tolist(), drawn.permute(0, 2, 3, 1).squeeze(3).cpu().numpy(), strict=True):
            Image.fromarray(image).resize(sizes[row], Image.Resampling.BICUBIC).save(order.out / f"{row}-{copy}.png")


def _size_and_mode(path: Path) -> tuple[tuple[int, int], str]:
    with Image.open(path) as image:
        return image.size, image.mode


def _emit(event: Event) -> None:
    print(event.model_dump_json(), flush=True)


if __name__ == "__main__":
    tune_process()
    try:
        given = Order.model_validate_json(Path(sys.argv[1]).read_bytes())
        generate(given, throttled(lambda text, done, total: _emit(Activity(text=text, done=done, total=total))))
    except InputError as error:
        _emit(Failed(reason=str(error)))
        sys.exit(1)
