"""What the loop needs to know about a thing to learn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from experiments.datasets.folder import PsychDataset
from experiments.datasets.records import SPLITS
from experiments.datasets.sections import fingerprint
from training.engine.defaults import Defaults
from training.engine.ease import ease_of, rt_ceiling_ms
from training.engine.inputs.batches import Inputs
from training.engine.inputs.cache import ArrayCache, decode_all
from training.engine.inputs.squares import Squares, square_pixels
from training.engine.models.architecture import Architecture
from training.engine.objectives.penalty import Terms
from training.engine.targets import dataset_target, training_rts
from training.engine.workshop import Workshop

if TYPE_CHECKING:
    from training.engine.learner import Learner


class Marks(NamedTuple):
    """How the heads did on one batch."""

    ratios: dict[str, tuple[list[float], float]]
    """For each measure, every head's sum and what to divide it by."""
    answers: Sequence[Sequence[str]] = ()
    """heads × batch, in the final test."""


@dataclass
class Problem(ABC):
    workshop: Workshop
    architecture: Architecture

    defaults: ClassVar[Defaults]
    is_pooled: ClassVar[bool] = False
    """Features are one vector for each image, so many heads can train side by side."""
    has_decoder: ClassVar[bool] = False
    """The head is part of the backbone, and pretrained."""
    augments: ClassVar[bool] = True
    marks_at_once: ClassVar[bool] = False

    @property
    @abstractmethod
    def rows(self) -> dict[str, Tensor]:
        """By split."""

    @property
    @abstractmethod
    def pictures(self) -> Inputs: ...

    @property
    @abstractmethod
    def data_hash(self) -> str: ...

    @property
    def widths(self) -> Tensor | None:
        """Of each row, where they differ."""
        return None

    @property
    def classes(self) -> list[str]:
        """In the order of the head's outputs."""
        return []

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}

    @property
    def rt_max_ms(self) -> float | None:
        return None

    def ease(self) -> NDArray[np.float64]:
        """For each row, from its real RT. NaN where there is none, and outside training."""
        raise NotImplementedError

    def encode(self, backbone: nn.Module, pictures: Tensor) -> Tensor:
        """batch × positions × features: all that mode `head` computes only once."""
        return self.architecture.pooled(backbone, pictures)[:, None]

    def new_head(self, features: Tensor, *, standardise: bool) -> nn.Module:
        """`features` are those of some training images."""
        return nn.Identity()

    def head_weights(self, head: Any) -> dict[str, Tensor]:
        return head.state_dict()

    @abstractmethod
    def terms(self, learner: "Learner", batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        """For the objective, and the plain loss that curves show. Each value is heads × batch, or just batch."""

    @abstractmethod
    def mark(self, learner: "Learner", batch: Tensor, rows: Tensor, *, final: bool) -> Marks: ...

    def badness(self, validation: dict[str, float]) -> float:
        """The epoch and settings with the lowest are kept."""
        return validation["loss"]

    @abstractmethod
    def using_code(self, head: Any) -> str:
        """Python that defines `predict` from `backbone`."""

    def describe_inputs(self, *, augmented: bool) -> str:
        size, crop = self.architecture.image_size, self.architecture.crop_size
        return f"{size} × {size} pixels" + f", with random training crops drawn at {crop}" * augmented

    def listed(self, answers: dict[int, list[str]]) -> list[list[str]]:
        """Each test image's name, its right answer and the model's."""
        return []

    def source_files(self) -> list[Path]:
        return []

    def _decoded(self, name: str, sources: Sequence[Any], decode: Callable[[Any], NDArray[np.uint8]]) -> ArrayCache:
        with self.workshop.team.leader_first():
            make = partial(decode_all, sources, decode, self.workshop.progress)
            return ArrayCache(self.workshop.cache / name, len(sources), make)

    def _squares(self, identity: Any, sources: Sequence[Any], decode: Callable[..., NDArray[np.uint8]]) -> Squares:
        name = fingerprint(identity, self.architecture.image_size, self.architecture.resampling)
        pixels = self._decoded(name, sources, partial(decode, self.architecture))
        return Squares(pixels, self.architecture, self.workshop.hardware)


@dataclass
class DatasetProblem(Problem):
    dataset: PsychDataset

    @property
    @abstractmethod
    def truths(self) -> list[str]:
        """The right answer for each row. Rows without one are left out."""

    @cached_property
    def rows(self) -> dict[str, Tensor]:
        splits = [
            stimulus.split if truth else "" for stimulus, truth in zip(self.dataset.stimuli, self.truths, strict=True)
        ]
        return {split: torch.tensor([at for at, its in enumerate(splits) if its == split]) for split in SPLITS}

    @property
    def data_hash(self) -> str:
        return self.dataset.hash

    @cached_property
    def rt_max_ms(self) -> float | None:
        return self.workshop.train.rt_max_ms or rt_ceiling_ms(self.dataset)

    def ease(self) -> NDArray[np.float64]:
        assert self.rt_max_ms
        rts_ms = training_rts(self.dataset.stimuli, dataset_target(self.dataset))
        return ease_of(np.array(rts_ms, dtype=float), self.rt_max_ms, self.workshop.train.ease)

    def listed(self, answers: dict[int, list[str]]) -> list[list[str]]:
        return [[self.dataset.stimuli[row].image, self.truths[row], *answers[row]] for row in sorted(answers)]

    @cached_property
    def files(self) -> list[str]:
        """Their names are hashes of their content."""
        return [stimulus.file for stimulus in self.dataset.stimuli]

    @cached_property
    def pictures(self) -> Inputs:
        return self._squares(self.files, list(map(self.dataset.image_path, self.dataset.stimuli)), square_pixels)
