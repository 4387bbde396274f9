"""What triplets teach on top of a frozen backbone: a linear map, or HumanGuideNet's branch.

This file needs only torch, since a copy goes with every such run's weights.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

INITIAL_SCALE = 10.0
# What a vision transformer adds to its patches, before any block.
TOKENS = ("cls_token", "reg_token", "pos_embed")


class Views(NamedTuple):
    features: Tensor
    """For classification and the like."""
    similarity_features: Tensor
    """For comparing images as people do."""


class Untouched(nn.Module):
    def forward(self, frozen: Tensor, branched: Tensor | None = None) -> Views:
        return Views(frozen, frozen)


class LinearMap(nn.Module):
    """Of features that one mean and one SD standardise. Similarity is the dot product."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int, mean: float = 0.0, std: float = 1.0) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("std", torch.tensor(std))
        # Dot products then start as ten times a cosine, whatever the width.
        self.weight = nn.Parameter(torch.eye(width) * (INITIAL_SCALE / width) ** 0.5)

    def standardised(self, frozen: Tensor) -> Tensor:
        return (frozen - self.mean) / self.std

    def forward(self, frozen: Tensor, branched: Tensor | None = None) -> Views:
        mapped = self.standardised(frozen) @ self.weight
        return Views(mapped, mapped)


class HumanGuideNet(nn.Module):
    """`humreg` is a copy of the backbone from its last block on. Similarity is the cosine of its features."""

    def __init__(self, backbone: nn.Module, width: int, classes: int, gated: bool = False) -> None:
        super().__init__()
        self.humreg = branch_of(backbone)
        self.gate = nn.Parameter(torch.zeros(())) if gated else None
        self.scale = nn.Parameter(torch.tensor(INITIAL_SCALE))
        self.classifier = nn.Linear(width if gated else 2 * width, classes)

    def forward(self, frozen: Tensor, branched: Tensor) -> Views:
        both = [functional.normalize(part.float(), dim=-1) for part in (frozen, branched)]
        fused = torch.cat(both, -1) if self.gate is None else torch.lerp(both[0], both[1], self.gate.sigmoid())
        return Views(fused, branched.float())

    def logits(self, fused: Tensor) -> Tensor:
        return self.classifier(self.scale * fused)


class AlignedModel(nn.Module):
    """From images to features."""

    def __init__(self, backbone: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.features = nn.Identity()  # a layer for hooks to read

    def views(self, images: Tensor) -> Views:
        if not isinstance(self.head, HumanGuideNet):
            return self.head(self.backbone(images))
        with tapped(self.backbone) as run:
            frozen, entering = run(images)
        return self.head(frozen, self.head.humreg(entering))

    def forward(self, images: Tensor) -> Tensor:
        return self.features(self.views(images).features)


def _way_to_last_block(backbone: nn.Module) -> list[tuple[nn.Module, nn.Module]]:
    """Each module on the way down, with its child that holds the block."""

    def stacks(parent: nn.Module) -> list[nn.Module]:
        return [
            child
            for name, child in parent.named_children()
            if isinstance(child, nn.Sequential | nn.ModuleList) and name != "head" and list(child.parameters())
        ]

    if not stacks(backbone):
        raise LookupError("it has no stack of blocks")
    way = [(backbone, stacks(backbone)[-1])]
    while True:
        here = way[-1][1]
        if isinstance(here, nn.Sequential | nn.ModuleList):
            way.append((here, [child for child in here if list(child.parameters())][-1]))
        elif isinstance(blocks := getattr(here, "blocks", None), nn.Module):
            way.append((here, blocks))
        else:
            return way


def branch_of(backbone: nn.Module) -> nn.Module:
    """A copy in which all before the last block does nothing. So its weights keep their names."""
    left_out: dict[int, object] = {id(token): None for name, token in backbone.named_parameters() if name in TOKENS}
    for parent, child in _way_to_last_block(backbone):
        siblings = list(parent.children())
        left_out |= {id(earlier): nn.Identity() for earlier in siblings[: siblings.index(child)]}
    return deepcopy(backbone, left_out)


@contextmanager
def tapped(backbone: nn.Module) -> Iterator[Callable[[Tensor], tuple[Tensor, Tensor]]]:
    """Gives a function from images to their features, and to what entered the last block."""
    seen = threading.local()

    def run(images: Tensor) -> tuple[Tensor, Tensor]:
        return backbone(images), vars(seen).pop("entering").float()

    block = _way_to_last_block(backbone)[-1][1]
    with block.register_forward_pre_hook(lambda _, inputs: setattr(seen, "entering", inputs[0])):
        yield run
