"""Finished runs and untouched models, as evaluations see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from training.engine.activations import Activations, Tap
from training.engine.arms import ARMS, ORIGINAL_ARM
from training.engine.evaluations.bench import Classifier, Floats, Pictures, Similarity
from training.engine.frozen import weights_hash
from training.engine.models.aligned import HumanGuideNet, LinearMap, Untouched, Views
from training.engine.results import HEAD, RunRecord

ROWS_AT_ONCE = 8192


def load_aligned_head(record: RunRecord, folder: Path, backbone: nn.Module) -> nn.Module:
    """`Untouched` for a run that learnt no triplets."""
    arm = ARMS.get(record.run.arm)
    if not arm or arm.method in (None, ORIGINAL_ARM):
        return Untouched()
    weights = load_file(folder / HEAD)
    head: nn.Module
    if arm.has_branch:
        (classes, fused), gated = weights["classifier.weight"].shape, "gate" in weights
        head = HumanGuideNet(backbone, fused if gated else fused // 2, classes, gated)
    else:
        head = LinearMap(len(weights["weight"]))
    head.load_state_dict(weights)
    return head.eval()


def load_classifier(record: RunRecord, folder: Path) -> Classifier | None:
    if "top1" not in record.metrics:
        return None
    weights = {name: tensor.numpy() for name, tensor in load_file(folder / HEAD).items()}
    return Classifier(record.classes, lambda features: features @ weights["weight"].T + weights["bias"])


@dataclass
class Reader:
    """One backbone with any heads on it. A picture passes through the backbone once for all of them."""

    activations: Activations
    heads: Sequence[nn.Module]

    @cached_property
    def _branches(self) -> list[nn.Module]:
        return [head.humreg for head in self.heads if isinstance(head, HumanGuideNet)]

    @cached_property
    def _tap(self) -> Tap | None:
        if not (branches := self._branches):
            return None
        identity = weights_hash(nn.ModuleList(branches))
        return Tap(identity, lambda entering: torch.cat([branch(entering) for branch in branches], 1), tuple(branches))

    @torch.no_grad()
    def view(self, head: nn.Module, pictures: Pictures, name: str) -> Floats:
        """`name` is a field of `Views`."""
        table, width = self.activations.table(pictures, self._tap), self.activations.width
        place = 1 + self._branches.index(head.humreg) if isinstance(head, HumanGuideNet) else 0
        device, found = self.activations.workshop.hardware.device, []
        for at in range(0, len(table), ROWS_AT_ONCE):
            parts = (table[at : at + ROWS_AT_ONCE, part * width : (part + 1) * width] for part in (0, place))
            views: Views = head.to(device)(*(torch.tensor(part, device=device) for part in parts))
            found.append(getattr(views, name).cpu().numpy())
        return np.concatenate(found)


@dataclass(frozen=True)
class Model:
    reader: Reader
    head: nn.Module
    classifier: Classifier | None = None

    @property
    def similarity(self) -> Similarity:
        return "dot" if isinstance(self.head, LinearMap) else "cosine"

    def features(self, pictures: Pictures) -> Floats:
        return self.reader.view(self.head, pictures, "features")

    def similarity_features(self, pictures: Pictures) -> Floats:
        return self.reader.view(self.head, pictures, "similarity_features")
