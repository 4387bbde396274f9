"""A Psych dataset for a training loop of your own."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch.utils.data import Dataset

from experiments.datasets.folder import PsychDataset
from training.engine.ease import ease_of


class PsychImages(Dataset[tuple[Any, int, float]]):
    """Yields an image, its class number, and its ease, which is NaN where there is no RT."""

    def __init__(
        self, folder: str | Path, split: str = "train", transform: Callable[[Image.Image], Any] | None = None
    ) -> None:
        self.dataset = PsychDataset(Path(folder))
        if split not in self.dataset.manifest.images:
            raise ValueError(f"split must be one of {', '.join(self.dataset.manifest.images)}")
        self.classes = sorted({stimulus.label for stimulus in self.dataset.stimuli})
        self.stimuli = [stimulus for stimulus in self.dataset.stimuli if stimulus.split == split]
        self.transform = transform
        self._number_of = {label: number for number, label in enumerate(self.classes)}
        rt_ms = np.array([stimulus.rt_ms or math.nan for stimulus in self.stimuli])
        self._ease = ease_of(rt_ms, self.dataset.manifest.rt_ceiling_ms or math.nan, "linear")

    def __len__(self) -> int:
        return len(self.stimuli)

    def __getitem__(self, index: int) -> tuple[Any, int, float]:
        stimulus = self.stimuli[index]
        with Image.open(self.dataset.image_path(stimulus)) as stored:
            image = stored.convert("RGB")
        return (
            self.transform(image) if self.transform else image,
            self._number_of[stimulus.label],
            float(self._ease[index]),
        )
