"""Running out of memory, and going on with fewer images in each pass."""

import gc
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch

from experiments.datasets.errors import InputError

Result = TypeVar("Result")
NO_KERNEL = "could not create a primitive"
WORDS = ("out of memory", "allocate memory", "bad_alloc", NO_KERNEL)
KERNEL_ROOM_BYTES = 200 * 2**20
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(words in str(error) for words in WORDS)


def refuse_what_does_not_fit(processes: int) -> None:
    """Linux grants any request and later kills the process. With a limit, the request fails and can be made smaller."""
    if sys.platform != "linux":
        return
    import resource

    import psutil

    own = psutil.Process().memory_info()
    memory = psutil.virtual_memory().available + own.rss
    if CONTAINER_LIMIT.exists() and (stated := CONTAINER_LIMIT.read_text().strip()).isdecimal():
        memory = min(memory, int(stated))
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = own.data - own.rss + int(0.85 * memory / processes)
    if soft != resource.RLIM_INFINITY:
        limit = min(limit, int(0.8 * soft))
    resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))


def _make_room_beside_the_heap() -> None:
    """The heap has reached the limit and does not shrink. Smaller tensors fit into it, but their new kernels do not."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft != resource.RLIM_INFINITY:
            raised = soft + KERNEL_ROOM_BYTES
            resource.setrlimit(
                resource.RLIMIT_DATA, (raised if hard == resource.RLIM_INFINITY else min(raised, hard), hard)
            )


@dataclass
class MicroBatch:
    """The most images in one pass. It only ever falls."""

    size: int
    on_change: Callable[[int], None]

    def fitting(self, work: Callable[[int], Result], images: int) -> Result:
        """Call `work` with ever smaller sizes until it fits. It must be safe to repeat."""
        while True:
            try:
                return work(self.size)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if NO_KERNEL in str(error):  # oneDNN never recovers from that, and torch's own kernels are only slower
                    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
            # Only out here has the exception let go of its tensors.
            if min(self.size, images) == 1:
                raise InputError(
                    "memory ran out even for one image at a time; choose a smaller model or image_size, "
                    "or the mode 'lora' or 'head'"
                )
            self.size = (min(self.size, images) + 1) // 2
            _make_room_beside_the_heap()
            gc.collect()
            torch.cuda.empty_cache()
            self.on_change(self.size)
