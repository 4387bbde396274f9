"""The encoder of `crnn-small`, which learns handwriting from scratch on a CPU.

This file needs only torch, since a copy goes with every run's weights.
"""

from torch import Tensor, nn

# Channels, kernel, and the stride down and across.
LAYERS = [(24, 5, 2, 2), (48, 3, 2, 2), (48, 3, 1, 1), (96, 3, 2, 2), (96, 3, 1, 1), (128, 3, 2, 1), (128, 3, 1, 1)]


class SmallEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        inputs = 3
        for channels, kernel, down, across in LAYERS:
            convolution = nn.Conv2d(inputs, channels, kernel, (down, across), kernel // 2, bias=False)
            self.layers.extend([convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)])
            inputs = channels

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images).mean((2, 3))

    def forward_intermediates(self, images: Tensor, intermediates_only: bool = True) -> list[Tensor]:
        """Named as in timm."""
        return [self.layers(images)]
