"""The control objective."""

from torch import Tensor, nn
from torch.nn import functional


class CrossEntropy(nn.Module):
    def forward(self, logits: Tensor, targets: Tensor, ease: Tensor) -> Tensor:
        return functional.cross_entropy(logits, targets)
