"""PredNet's pre-training: foreseeing the next frame of a sequence."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from experiments.datasets.images import open_images
from experiments.datasets.sections import fingerprint
from training.engine import defaults
from training.engine.inputs.clips import Clips, frame_pixels
from training.engine.learner import Learner
from training.engine.objectives.penalty import Terms, plain_terms
from training.engine.objectives.predictive import frame_errors
from training.engine.problems.problem import Marks, Problem
from training.engine.sequences import find_clips


@dataclass
class NextFrame(Problem):
    source: Path

    defaults = replace(defaults.CLASSES, batch_size=4, rates={"full": 3e-4})
    augments = False

    @cached_property
    def _clips(self) -> tuple[list[str], dict[str, list[int]]]:
        with open_images(self.source) as images:
            return find_clips(self.source, images, self.workshop.train.prednet.sequence_length, self.workshop.seed)

    @cached_property
    def rows(self) -> dict[str, Tensor]:
        return {split: torch.tensor(starts) for split, starts in self._clips[1].items()}

    @cached_property
    def data_hash(self) -> str:
        with open_images(self.source) as images:
            return fingerprint([(path, hashlib.sha256(image.read()).hexdigest()) for path, image in images.items()])

    @cached_property
    def pictures(self) -> Clips:
        with open_images(self.source) as images:
            frames = self._squares(self.data_hash, [images[path] for path in self._clips[0]], frame_pixels)
        return Clips(frames, self.workshop.train.prednet.sequence_length)

    def encode(self, backbone: Any, pictures: Tensor) -> Tensor:
        return backbone(pictures[:, -1])[:, None]

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        prednet: Any = learner.backbone
        errors = frame_errors(prednet.watch(batch))
        return plain_terms(errors), errors

    def mark(self, learner: Learner, batch: Tensor, rows: Tensor, *, final: bool) -> Marks:
        prednet: Any = learner.backbone
        steps = prednet.watch(batch)
        foreseen = torch.stack([step.a_hat[0].float() for step in steps[1:]], 1)
        errors = {"loss": frame_errors(steps), "next_frame_mse": (foreseen - batch[:, 1:]).square().flatten(1).mean(1)}
        if final:
            errors["last_frame_mse"] = batch.diff(dim=1).square().flatten(1).mean(1)
        return Marks({name: ([values.sum().item()], len(rows)) for name, values in errors.items()})

    def using_code(self, head: Any) -> str:
        return f"""{self.architecture.preprocessing_code}
@torch.no_grad()
def predict(images):
    frames = torch.stack([preprocess(image) for image in [*images, images[-1]]])  # the last only stands in
    return backbone.watch(frames[None])[-1].a_hat[0][0]"""
