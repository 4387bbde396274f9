"""The processes that train one model together, through torch's DistributedDataParallel."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from training.engine.device import Hardware

# The others wait while the leader decodes a dataset or computes its features.
PATIENCE = timedelta(hours=12)
Shared = TypeVar("Shared")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes files and reports."""
        return self.rank == 0

    def share(self, values: Tensor) -> Tensor:
        return values.tensor_split(self.size)[self.rank]

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def everyones(self, ours: Shared) -> list[Shared]:
        gathered: list[Any] = [ours] * self.size
        if self.size > 1:
            distributed.all_gather_object(gathered, ours)
        return gathered

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """For filling a cache that the others then find."""
        if not self.leads:
            self.wait()
        yield
        if self.leads:
            self.wait()

    def joined(self, model: nn.Module) -> nn.Module:
        if self.size == 1:
            return model
        return nn.parallel.DistributedDataParallel(model, broadcast_buffers=False, find_unused_parameters=True)

    def take_leaders_statistics(self, model: nn.Module) -> None:
        """Batch norm has seen other images in each process."""
        for buffer in model.buffers() if self.size > 1 else ():
            distributed.broadcast(buffer, 0)


@contextmanager
def team_of(hardware: Hardware) -> Iterator[Team]:
    """The processes that torchrun started, or this one alone."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team()
        return
    if hardware.device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if hardware.device.type == "cuda" else "gloo", timeout=PATIENCE)
    yield Team(distributed.get_rank(), distributed.get_world_size())
    distributed.destroy_process_group()
