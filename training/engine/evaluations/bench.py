"""What an evaluation is given: a dataset, and a model that turns its pictures into features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from experiments.datasets.folder import PsychDataset
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.triplets import SplitBy, Triplets, read_triplets

Similarity = Literal["cosine", "dot"]
Floats = NDArray[np.floating[Any]]


class Pictures(NamedTuple):
    identity: Any
    """JSON-like, and equal only for equal pixels."""
    size: int
    open: Callable[[int], Image.Image]
    stimuli: Sequence[int] | None = None
    """Their positions in the dataset, if they are its images unaltered."""


def pictures_of(dataset: PsychDataset, positions: Sequence[int]) -> Pictures:
    chosen = [dataset.stimuli[at] for at in positions]
    files = [stimulus.file for stimulus in chosen]  # their names are hashes of their content
    return Pictures(files, len(chosen), lambda at: Image.open(dataset.image_path(chosen[at])), positions)


class Classifier(NamedTuple):
    classes: list[str]
    logits: Callable[[Floats], Floats]


class Subject(Protocol):
    @property
    def similarity(self) -> Similarity:
        """By which it compares two images."""

    @property
    def classifier(self) -> Classifier | None:
        """The one that it was trained with, if it learnt classes and no triplets."""

    def features(self, pictures: Pictures) -> Floats:
        """pictures × features, for classification and the like."""

    def similarity_features(self, pictures: Pictures) -> Floats:
        """Those that learnt from triplets. Only in HumanGuideNet are they others."""


@dataclass(frozen=True)
class Bench:
    dataset: PsychDataset
    seed: int = 0
    cache: Path = Path()
    progress: Progress = unwatched
    seen: frozenset[str] = frozenset()
    """The files that the sweep trained or chose its settings on."""
    is_trained_on: bool = False
    split_by: SplitBy = "object"

    @cached_property
    def test(self) -> list[int]:
        """Without any that the sweep has seen."""
        return [at for at, s in enumerate(self.dataset.stimuli) if s.split == "test" and s.file not in self.seen]

    @cached_property
    def train(self) -> list[int]:
        """With the validation split, since an evaluation chooses nothing on that."""
        return [at for at, stimulus in enumerate(self.dataset.stimuli) if stimulus.split != "test"]

    @cached_property
    def triplets(self) -> Triplets:
        return read_triplets(self.dataset, self.split_by)

    @cached_property
    def trials(self) -> dict[str, NDArray[Any]]:
        columns = ["participant", "split", "perturbation", "level", "expected", "response", "correct", "rt_ms"]
        return self.dataset.counted_trials([*columns, "offered", "stimulus_px"])

    @property
    def all_triplets_are_new(self) -> bool:
        """Then all are tested. But data that brings a split is tested as its authors meant."""
        return not (self.is_trained_on or self.triplets.brings_split)

    @cached_property
    def everything(self) -> Pictures:
        return self.pictures(range(len(self.dataset.stimuli)))

    def pictures(self, positions: Sequence[int]) -> Pictures:
        return pictures_of(self.dataset, positions)

    @property
    def overlap(self) -> str:
        """For evaluations that use every image."""
        count = sum(stimulus.file in self.seen for stimulus in self.dataset.stimuli)
        return f" The sweep trained on {count:,} of these images." * bool(count)


def unit(features: Floats) -> Floats:
    return features / np.linalg.norm(features, axis=-1, keepdims=True).clip(min=1e-12)
