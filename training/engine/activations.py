"""What a frozen backbone makes of any pictures. Each set of them passes through it once."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from experiments.datasets.errors import InputError
from experiments.datasets.files import remove
from experiments.datasets.sections import fingerprint
from training.engine.evaluations.bench import Floats, Pictures
from training.engine.frozen import outputs_of, weights_hash
from training.engine.inputs.cache import ArrayCache
from training.engine.inputs.squares import Squares, square_of
from training.engine.memory import MicroBatch
from training.engine.models.aligned import tapped
from training.engine.models.architecture import Architecture
from training.engine.models.shortcuts import shortcuts
from training.engine.workshop import Workshop


class Tap(NamedTuple):
    """Further values for each picture, made from what enters the last block."""

    identity: str
    read: Callable[[Tensor], Tensor]
    networks: tuple[nn.Module, ...] = ()


@dataclass(frozen=True)
class _Decoding:
    """Pixels that are needed once are not worth storing."""

    pictures: Pictures
    architecture: Architecture
    threads: ThreadPoolExecutor | None

    def stacked(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        def decode(row: int) -> NDArray[np.uint8]:
            with self.pictures.open(row) as image:
                return square_of(self.architecture, image)

        return np.stack(list((self.threads.map if self.threads else map)(decode, rows.tolist())))


@dataclass
class Activations:
    workshop: Workshop
    architecture: Architecture
    backbone: nn.Module
    micro_batch: MicroBatch
    is_published: bool
    """Then later sweeps can use its features too."""

    @cached_property
    def blank(self) -> Tensor:
        side = self.architecture.image_size
        return torch.zeros(1, 3, side, side, device=self.workshop.hardware.device)

    @cached_property
    @torch.no_grad()
    def width(self) -> int:
        return self.architecture.pooled(self.backbone.eval(), self.blank).shape[1]

    @cached_property
    def _identity(self) -> str:
        architecture = self.architecture
        return fingerprint(
            [architecture.choice.resolved, architecture.image_size, architecture.mean, architecture.std],
            self.workshop.train.prednet.model_dump(include={"still_steps", "readout"}),
            str(self.workshop.hardware),
            weights_hash(self.backbone),
        )

    def table(self, pictures: Pictures, tap: Tap | None = None) -> Floats:
        """A row for each picture: its features, and then what the tap reads. It stays on disk."""
        parent = self.workshop.cache if self.is_published and not tap else self.workshop.scratch / self._identity
        folder = parent / fingerprint(self._identity, pictures.identity, tap and tap.identity)
        with self.workshop.team.leader_first():
            return ArrayCache(folder, pictures.size, lambda: self._rows(pictures, tap, folder)).table

    def _rows(self, pictures: Pictures, tap: Tap | None, folder: Path) -> Iterator[tuple[int, NDArray[Any]]]:
        hardware = self.workshop.hardware
        with ExitStack() as changes:
            networks = nn.ModuleList([self.backbone, *(tap.networks if tap else ())]).eval()
            changes.enter_context(shortcuts(networks, hardware, pooled=True))
            run = changes.enter_context(tapped(self.backbone)) if tap else None
            # A CPU's cores are busy with the network.
            threads = None if hardware.device.type == "cpu" else changes.enter_context(ThreadPoolExecutor())

            def compute(images: Tensor) -> Tensor:
                if not (tap and run):
                    return self.architecture.pooled(self.backbone, images)[:, None]
                features, entering = run(images)
                return torch.cat([features.float(), tap.read(entering).float()], 1)[:, None]

            inputs = Squares(_Decoding(pictures, self.architecture, threads), self.architecture, hardware)
            for row, values in outputs_of(
                self.workshop, inputs, compute, torch.arange(pictures.size), self.micro_batch
            ):
                if row == 0:
                    _require_room(folder.parent, values.nbytes * pictures.size)
                if not np.isfinite(values).all():
                    raise InputError(f"{self.architecture.name}: its features are not finite; try another precision")
                yield row, values

    def tidy(self) -> None:
        if self.workshop.team.leads:
            remove(self.workshop.scratch / self._identity)


def _require_room(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"the frozen activations need {size / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f}; "
            "use fewer images or a smaller image_size"
        )
