"""A class-conditional DCGAN (Radford, Metz and Chintala 2016).

A few images for each class are too few for the plain recipe, which then draws one picture for each class. So part of
the generator's noise is the encoded style of a real image, which it must be able to redraw (Larsen et al. 2016). The
critic has spectral norm, names the class too (Odena et al. 2017), and sees all images shifted (Zhao et al. 2020).
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from experiments.datasets.errors import InputError
from experiments.datasets.progress import Progress

NOISE = 32
CLASS_CODE = 64
REDRAWING_LIKENESS, COUNTERPART_LIKENESS = 0.95, 0.8
REDRAWING_WEIGHT = 40
NARROWEST, WIDEST = 32, 256
BATCH_SIZE = 32
MAX_SHIFT = 0.15
AVERAGE_DECAY = 0.99


def _widths(size: int) -> list[int]:
    """From half the image's size down to 4 × 4."""
    return [min(WIDEST, NARROWEST << level) for level in range(size.bit_length() - 3)]


def _downwards(channels: int, widths: list[int], wrap: Callable[[nn.Module], nn.Module]) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise([channels, *widths]):
        layers.extend([wrap(nn.Conv2d(inputs, outputs, 4, 2, 1)), nn.LeakyReLU(0.2)])
    return layers.append(nn.Flatten())


class Generator(nn.Module):
    def __init__(self, classes: int, channels: int, size: int) -> None:
        super().__init__()
        widths = _widths(size)
        self.style = _downwards(channels, [width // 2 for width in widths], lambda layer: layer)
        self.style.extend([nn.Linear(8 * widths[-1], NOISE), nn.BatchNorm1d(NOISE, affine=False)])
        self.codes = nn.Embedding(classes, CLASS_CODE)
        self.layers = nn.Sequential(nn.Linear(NOISE + CLASS_CODE, 16 * widths[-1]), nn.Unflatten(1, (-1, 4, 4)))
        for inputs, outputs in pairwise([*reversed(widths), channels]):
            self.layers.extend([nn.BatchNorm2d(inputs), nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)])

    def forward(self, originals: Tensor, classes: Tensor, likeness: Tensor | float = COUNTERPART_LIKENESS) -> Tensor:
        """`likeness` is the correlation of the noise with each original's style."""
        style = self.style(originals)
        noise = likeness * style + (1 - likeness**2) ** 0.5 * torch.randn_like(style)
        return self.layers(torch.cat([noise, self.codes(classes)], 1)).tanh()


class Critic(nn.Module):
    def __init__(self, classes: int, channels: int, size: int) -> None:
        super().__init__()
        widths = _widths(size)
        self.layers = _downwards(channels, widths, spectral_norm).append(nn.Linear(16 * widths[-1], 1 + classes))

    def forward(self, images: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """How real each image looks, and how little like its class."""
        maps = torch.eye(2, 3, device=images.device).repeat(len(images), 1, 1)
        maps[:, :, 2].uniform_(-MAX_SHIFT, MAX_SHIFT)
        grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
        # Whole pixels: interpolation would hide a blurred generator.
        judged = self.layers(functional.grid_sample(images, grid, "nearest", "reflection", align_corners=False))
        return judged[:, 0], functional.cross_entropy(judged[:, 1:], classes, reduction="none")


def train_generator(
    real_images: Callable[[Tensor], Tensor], classes: Tensor, steps: int, progress: Progress
) -> nn.Module:
    """`real_images` gives rows as squares from -1 to 1, on the device of `classes`, which has one entry a row."""
    _, channels, size, _ = real_images(torch.arange(1)).shape
    generator, critic = (
        kind(int(classes.max()) + 1, channels, size).to(classes.device) for kind in (Generator, Critic)
    )
    averaged = AveragedModel(generator, multi_avg_fn=get_ema_multi_avg_fn(AVERAGE_DECAY), use_buffers=True)
    of_generator, of_critic = (
        torch.optim.Adam(network.parameters(), 1e-3, (0.5, 0.999), fused=True) for network in (generator, critic)
    )
    half = BATCH_SIZE // 2
    likeness = torch.tensor([[REDRAWING_LIKENESS]] * half + [[COUNTERPART_LIKENESS]] * half, device=classes.device)
    for step in range(1, steps + 1):
        rows = torch.randint(len(classes), (BATCH_SIZE,))
        real, wanted = real_images(rows), classes[rows]
        made = generator(real, wanted, likeness)

        realness, confusion = critic(torch.cat([real, made.detach()]), wanted.repeat(2))
        of_real, of_made = realness.chunk(2)
        of_critic.zero_grad()
        (functional.softplus(-of_real) + functional.softplus(of_made) + confusion[:BATCH_SIZE]).mean().backward()
        of_critic.step()

        realness, confusion = critic(made, wanted)
        loss = (functional.softplus(-realness) + confusion).mean()
        loss = loss + REDRAWING_WEIGHT * functional.mse_loss(made[:half], real[:half])
        of_generator.zero_grad()
        loss.backward(inputs=list(generator.parameters()))
        of_generator.step()
        averaged.update_parameters(generator)
        if step % 100 == 0 and not loss.isfinite():
            raise InputError(f"counterparts: the generator's loss stopped being a finite number by step {step}")
        progress("Training the DCGAN", step, steps)
    return averaged.eval()
