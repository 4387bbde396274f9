"""Two halves of a batch at once on a CPU, each on half of the cores.

Cores that share every small operation spend much of their time waiting for each other.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from typing import TypeVar

import torch
from torch import Tensor

from training.engine.device import Hardware

Result = TypeVar("Result")


@cache
def _threads(cores_each: int) -> ThreadPoolExecutor:
    def take_cores() -> None:
        torch.get_num_threads()  # or its first use would set them back
        torch.set_num_threads(cores_each)

    return ThreadPoolExecutor(2, initializer=take_cores)


def has_lanes(hardware: Hardware) -> bool:
    return hardware.device.type == "cpu" and torch.get_num_threads() % 2 == 0


def at_once(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    running = list(map(_threads(torch.get_num_threads() // 2).submit, jobs))
    wait(running)  # also if one fails, since its caller may try again
    return [job.result() for job in running]


def in_passes(hardware: Hardware, work: Callable[[Tensor], Result], rows: Tensor, size: int) -> list[Result]:
    """For work that changes nothing. No more than `size` rows are in memory at a time."""
    if has_lanes(hardware) and 1 < len(rows) <= size:
        return at_once([partial(work, half) for half in rows.tensor_split(2)])
    return list(map(work, rows.split(size)))
