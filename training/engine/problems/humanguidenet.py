"""HumanGuideNet: each step, a copy of the last block learns a batch of triplets and a batch of class labels."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from experiments.datasets.errors import InputError
from training.engine import defaults
from training.engine.frozen import BATCH_SIZE
from training.engine.learner import Learner
from training.engine.models.aligned import HumanGuideNet, Views, branch_of, tapped
from training.engine.models.architecture import Architecture
from training.engine.models.catalogue import SHAPE_ERRORS
from training.engine.objectives.penalty import Terms, plain_terms
from training.engine.problems.triplets import Images, TripletProblem
from training.engine.schedule import batches_per_pass

LABEL_SMOOTHING = 0.1
MOST_VALIDATION_IMAGES = 1024


@torch.no_grad()
def entering_shape(architecture: Architecture, backbone: nn.Module) -> torch.Size:
    """Of what enters the last block. Refuses a backbone whose branch does not give its features."""
    side, device = architecture.image_size, next(backbone.parameters()).device
    image = torch.rand(1, 3, side, side, generator=torch.Generator().manual_seed(0)).to(device)
    try:
        with tapped(backbone.eval()) as run:
            features, entering = run(image)
        if torch.allclose(branch_of(backbone)(entering), features, rtol=1e-3, atol=1e-3):
            return entering.shape[1:]
    except (*SHAPE_ERRORS, LookupError):
        pass
    raise InputError(
        f"train.models: HumanGuideNet cannot branch off the last block of {architecture.name!r}; "
        "it works with ResNets, vision transformers, CLIP, ConvNeXt and their like"
    )


class Guided(TripletProblem):
    defaults = defaults.HUMANGUIDENET
    similarity = "cosine"
    images_per_step = 256

    @property
    def _labelled(self) -> Images:
        return self.labelled or self.shown

    @cached_property
    def _labels(self) -> list[str]:
        return [self._labelled.dataset.stimuli[at].label for at in self._labelled.positions]

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self._labels))

    @cached_property
    def _pools(self) -> dict[str, NDArray[np.int64]]:
        validation = np.random.default_rng(0).permutation(self._labelled.rows("val"))[:MOST_VALIDATION_IMAGES]
        return {"train": self._labelled.rows("train"), "val": np.sort(validation)}

    @cached_property
    def _shape(self) -> torch.Size:
        return entering_shape(self.architecture, self.activations.backbone)

    @property
    def steps_per_epoch(self) -> int:
        """Until the triplets or the labelled images run out, but long enough that ten epochs see every triplet."""
        of_labels = batches_per_pass(len(self._pools["train"]), self.images_in_a_step(self._pools["train"]))
        return max(min(self.steps_per_pass, of_labels), -(-self.steps_per_pass // self.defaults.epochs["head"]))

    def head(self) -> nn.Module:
        gated = self.workshop.train.alignment.fusion == "gated-sum"
        return HumanGuideNet(self.activations.backbone, self.activations.width, len(self.classes), gated)

    def _branched(self, head: HumanGuideNet, images: Images, rows: NDArray[Any]) -> Tensor:
        size = len(rows) if torch.is_grad_enabled() else BATCH_SIZE[self.workshop.hardware.device.type]
        parts = []
        for at in range(0, len(rows), size):
            entering = torch.from_numpy(images.table[rows[at : at + size], self.activations.width :])
            parts.append(head.humreg(self.workshop.hardware.send(entering).view(-1, *self._shape)).float())
        return torch.cat(parts)

    def embed(self, head: Any, rows: NDArray[Any]) -> Tensor:
        return self._branched(head, self.shown, rows)

    def _cross_entropy(self, head: HumanGuideNet, rows: NDArray[np.int64]) -> Tensor:
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.workshop.train.alignment.labels_train_humreg):
            branched = self._branched(head, self._labelled, rows)
        views: Views = head(self.frozen(self._labelled, rows), branched)
        targets = self.workshop.hardware.send(torch.tensor([self._number_of[self._labels[row]] for row in rows]))
        return functional.cross_entropy(head.logits(views.features).float(), targets, label_smoothing=LABEL_SMOOTHING)

    @property
    def _beta(self) -> float:
        return self.workshop.train.alignment.beta * (self.arm.method == "humanguidenet")

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        (head,) = learner.heads
        task = self._cross_entropy(head, self.drawn(self._pools["train"], len(rows))).expand(len(rows))
        if self._beta:
            task = task + self._beta * self.triplet_term(head, batch, rows)
        return plain_terms(task), task

    def validation_loss(self, head: Any, of_triplets: float) -> float:
        return self._cross_entropy(head, self._pools["val"]).item() + self._beta * of_triplets

    def describe_inputs(self, *, augmented: bool) -> str:
        count, name = self.images_in_a_step(self._pools["train"]), self._labelled.dataset.manifest.name
        return f"{super().describe_inputs(augmented=augmented)}; each step has {count:,} images of the dataset {name}"
