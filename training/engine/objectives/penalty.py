"""PERCEP-TL's regulariser (Dulay and Scheirer, "Using Human Perception to Regularize Transfer Learning").

    ψ_i  = ease_i · (1 + (c − 1) · error_i)
    loss = mean_i [ task_i + λ · ψ_i · R_i ]            forms "l1" and "l2", with R the logits' size
    loss = Σ_i w_i · task_i / Σ_i w_i,  w_i = 1 + λ · ψ_i    form "weighted"

This is our reading of the paper's equations 2 and 3; see docs/methods.md. The authors' public code
adds one number to all of a sample's logits, which softmax ignores.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

import torch
from torch import Tensor, nn

from training.engine.arms import Form


class Terms(NamedTuple):
    """One value for each sample."""

    task: Tensor
    error: Tensor
    """From 0 to 1, without a gradient."""
    mean_abs: Tensor
    rms: Tensor


def plain_terms(task: Tensor) -> Terms:
    """For a loss that takes no penalty."""
    return Terms(task, *torch.zeros(3, *task.shape, device=task.device))


class Penalised(nn.Module):
    def __init__(self, strength: float = 1.0, error_factor: float = 2.0, form: Form = "l1") -> None:
        """`strength` is the paper's λ, and `error_factor` its c."""
        super().__init__()
        if form not in get_args(Form):
            raise ValueError(f"form must be one of {', '.join(get_args(Form))}")
        self.strength, self.error_factor, self.form = strength, error_factor, form

    @property
    def coefficients(self) -> list[float]:
        return [self.strength * (self.form == form) for form in get_args(Form)] + [self.error_factor]

    def combine(self, terms: Terms, ease: Tensor) -> Tensor:
        losses, weights = weigh(terms, ease, self.coefficients)
        return losses.sum() / weights.sum()


def weigh(terms: Terms, ease: Tensor, coefficients: Sequence[float] | Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's loss and weight. Coefficients of shape 4 × arms × 1 serve several arms at once."""
    l1, l2, weighted, error_factor = coefficients
    psi = ease.nan_to_num(0.0) * (1 + (error_factor - 1) * terms.error)
    weights = 1 + weighted * psi
    return weights * terms.task + psi * (l1 * terms.mean_abs + l2 * terms.rms), weights


def sizes(values: Tensor, real: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Mean absolute value and root mean square over the last axis, or the last two where `real` marks the unpadded."""
    if real is None:
        count = values.shape[-1]
        return values.abs().mean(-1), torch.linalg.vector_norm(values, dim=-1) / math.sqrt(count)
    kept, counts = values.masked_fill(~real[..., None], 0).flatten(-2), real.sum(-1).clamp(min=1) * values.shape[-1]
    return kept.abs().sum(-1) / counts, torch.linalg.vector_norm(kept, dim=-1) / counts.sqrt()
