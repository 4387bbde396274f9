"""Cross-entropy against people's answers (Peterson et al. 2019, CIFAR-10H)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def soft_cross_entropy(logits: Tensor, targets: Tensor, choices: Tensor) -> Tensor:
    totals = choices.sum(-1, keepdim=True)
    shares = torch.where(totals > 0, choices / totals, functional.one_hot(targets, choices.shape[-1]))
    return -(shares * logits.float().log_softmax(-1)).sum(-1)


class SoftLabelLoss(nn.Module):
    def forward(self, logits: Tensor, targets: Tensor, choices: Tensor) -> Tensor:
        """choices: batch × classes, how often each was chosen. An image that nobody judged keeps its target."""
        return soft_cross_entropy(logits, targets, choices).mean()
