"""A class-conditional DCGAN (Radford, Metz and Chintala 2016).

A few images for each class are too few for the plain recipe. So the critic has spectral norm and also names the
class (Odena et al. 2017), it sees all images shifted (Zhao et al. 2020), and the generator's weights are averaged.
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
CLASS_CODE = 128
NARROWEST, WIDEST = 32, 256
BATCH_SIZE = 32
MAX_SHIFT = 0.15
AVERAGE_DECAY = 0.99


def _widths(size: int) -> list[int]:
    """From half the image's size down to 4 × 4."""
    return [min(WIDEST, NARROWEST << level) for level in range(size.bit_length() - 3)]


class Generator(nn.Module):
    def __init__(self, classes: int, channels: int, size: int) -> None:
        super().__init__()
        widths = _widths(size)[::-1]
        self.codes = nn.Embedding(classes, CLASS_CODE)
        self.layers = nn.Sequential(nn.Linear(NOISE + CLASS_CODE, 16 * widths[0]), nn.Unflatten(1, (-1, 4, 4)))
        for inputs, outputs in pairwise([*widths, channels]):
            self.layers.extend([nn.BatchNorm2d(inputs), nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)])

    def forward(self, classes: Tensor) -> Tensor:
        noise = torch.randn(len(classes), NOISE, device=classes.device)
        return self.layers(torch.cat([noise, self.codes(classes)], 1)).tanh()


class Critic(nn.Module):
    def __init__(self, classes: int, channels: int, size: int) -> None:
        super().__init__()
        widths = _widths(size)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise([channels, *widths]):
            self.layers.extend([spectral_norm(nn.Conv2d(inputs, outputs, 4, 2, 1)), nn.LeakyReLU(0.2)])
        self.layers.extend([nn.Flatten(), nn.Linear(16 * widths[-1], 1 + classes)])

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
    for step in range(1, steps + 1):
        rows = torch.randint(len(classes), (BATCH_SIZE,))
        wanted = classes[rows]
        made = generator(wanted)

        realness, confusion = critic(torch.cat([real_images(rows), made.detach()]), wanted.repeat(2))
        of_real, of_made = realness.chunk(2)
        of_critic.zero_grad()
        (functional.softplus(-of_real) + functional.softplus(of_made) + confusion[:BATCH_SIZE]).mean().backward()
        of_critic.step()

        realness, confusion = critic(made, wanted)
        loss = (functional.softplus(-realness) + confusion).mean()
        of_generator.zero_grad()
        loss.backward(inputs=list(generator.parameters()))
        of_generator.step()
        averaged.update_parameters(generator)
        if step % 100 == 0 and not loss.isfinite():
            raise InputError(f"counterparts: the generator's loss stopped being a finite number by step {step}")
        progress("Training the DCGAN", step, steps)
    return averaged.eval()
