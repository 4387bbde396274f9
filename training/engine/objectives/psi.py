"""PERCEP-TL's regulariser (Dulay and Scheirer, "Using Human Perception to Regularize Transfer Learning").

    loss = mean_i [ CE_i + λ · ease_i · gate_i · mean|z_i| ],   gate_i = c if i is misclassified, else 1

This is our reading of the paper's equations 2 and 3; see docs/methods.md. The authors' public code
adds one number to all of a sample's logits, which softmax ignores.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class PsiLoss(nn.Module):
    def __init__(self, strength: float = 1.0, error_factor: float = 2.0) -> None:
        """`strength` is the paper's λ, and `error_factor` its c."""
        super().__init__()
        self.strength = strength
        self.error_factor = error_factor

    def forward(self, logits: Tensor, targets: Tensor, ease: Tensor) -> Tensor:
        """logits: batch × classes. targets: batch. ease: batch, in [0, 1], NaN where there is no RT."""
        gate = torch.where(logits.argmax(dim=1) == targets, 1.0, self.error_factor)
        penalty = ease.nan_to_num(0.0) * gate * logits.abs().mean(dim=1)
        return functional.cross_entropy(logits, targets) + self.strength * penalty.mean()
