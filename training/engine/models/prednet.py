"""PredNet (Lotter, Kreiman and Cox 2017), from its equations.

This file needs only torch, since a copy goes with every run's weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

GRID = 4


class Step(NamedTuple):
    """For each layer, batch × channels × height × width."""

    a: list[Tensor]
    a_hat: list[Tensor]
    r: list[Tensor]


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.xavier_uniform_(layer.weight)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


class PredNet(nn.Module):
    def __init__(self, channels: Sequence[int] = (48, 96, 192), still_steps: int = 5, readout: str = "all") -> None:
        """`channels` are those above the image's three. Sides must divide by 2 for each."""
        super().__init__()
        self.widths = [3, *channels]
        self.still_steps, self.readout = still_steps, readout
        above = [*channels, 0]
        self.gates = nn.ModuleList(_convolution(3 * n + up, 4 * n) for n, up in zip(self.widths, above, strict=True))
        self.predictors = nn.ModuleList(_convolution(n, n) for n in self.widths)
        self.targets = nn.ModuleList(_convolution(2 * n, up) for n, up in zip(self.widths, channels, strict=False))
        # From a bias of zero, a colour's prediction can sink below the ReLU and never return.
        nn.init.constant_(self.predictors.get_parameter("0.bias"), 0.5)

    def watch(self, frames: Tensor) -> list[Step]:
        """frames: batch × time × RGB × height × width, from 0 to 1. Each step's `a_hat[0]` foresees its frame."""
        height, width = frames.shape[-2:]
        # Before the first frame all sequences have one state, which is computed once.
        r = [frames.new_zeros(1, n, height >> layer, width >> layer) for layer, n in enumerate(self.widths)]
        cells, errors = list(r), [torch.cat([state, state], 1) for state in r]
        steps = []
        for frame in frames.unbind(1):
            for layer in reversed(range(len(r))):
                above = [functional.interpolate(state, scale_factor=2.0) for state in r[layer + 1 : layer + 2]]
                inputs = torch.cat([r[layer], errors[layer], *above], 1).contiguous(memory_format=torch.channels_last)
                *gates, candidate = self.gates[layer](inputs).chunk(4, 1)
                # Old Keras's hard sigmoid, as in the authors' network. Torch's has another slope.
                admit, keep, release = ((0.2 * gate + 0.5).clamp(0, 1) for gate in gates)
                cells[layer] = keep * cells[layer] + admit * candidate.tanh()
                r[layer] = release * cells[layer].tanh()
            a, a_hat = [frame], []
            for layer, state in enumerate(r):
                a_hat.append(self.predictors[layer](state).clamp(0, None if layer else 1))
                miss = a_hat[layer] - a[layer]
                errors[layer] = torch.cat([miss.relu(), (-miss).relu()], 1)
                if layer < len(self.targets):
                    a.append(functional.max_pool2d(self.targets[layer](errors[layer]).relu(), 2))
            r = [state.expand(len(frames), -1, -1, -1) for state in r]
            steps.append(Step(a, a_hat, list(r)))
        return steps

    def watch_still(self, images: Tensor) -> list[Step]:
        """The image drifts by a pixel a step, and ends in its place."""
        height, width = images.shape[-2:]
        last = self.still_steps - 1
        padded = functional.pad(images, (last, 0, last, 0), mode="replicate")
        return self.watch(torch.stack([padded[..., at : at + height, at : at + width] for at in range(last + 1)], 1))

    def read_out(self, steps: Sequence[Step]) -> Tensor:
        """The last ConvLSTM states, pooled to a grid. The paper reads the first layer alone."""
        states = steps[-1].r[:1] if self.readout == "first" else steps[-1].r
        grid = 4 * GRID if self.readout == "first" else GRID
        return torch.cat([functional.adaptive_avg_pool2d(state, grid).flatten(1) for state in states], 1)

    def forward(self, images: Tensor) -> Tensor:
        return self.read_out(self.watch_still(images))

    def forward_intermediates(self, images: Tensor, intermediates_only: bool = True) -> list[Tensor]:
        """Named as in timm."""
        return self.watch_still(images)[-1].r
