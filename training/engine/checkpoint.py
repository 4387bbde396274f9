"""A run's state on disk. The file is always whole: the earlier one stays until the next is complete."""

import os
import time
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from training.engine.results import CHECKPOINT_FORMAT, require_readable

EVERY_S = 30
MAX_SHARE_OF_TIME = 0.03


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = time.monotonic() + EVERY_S

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except UnpicklingError:
            raise InputError(f"{self.path}: this is no checkpoint of Fechner's, and was not opened") from None
        require_readable(self.path, state.pop("format_version", 1))
        return state

    def write(self, state: dict[str, Any]) -> None:
        began = time.monotonic()
        with atomically(self.path) as scratch, scratch.open("wb") as file:
            torch.save(state | {"format_version": CHECKPOINT_FORMAT}, file)
            file.flush()
            os.fsync(file.fileno())
        self._due = time.monotonic() + max(EVERY_S, (time.monotonic() - began) / MAX_SHARE_OF_TIME)
