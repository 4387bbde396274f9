"""ψ for PredNet, on its targets A or its predictions Â (the paper's appendix B)."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from training.engine.arms import Form
from training.engine.models.prednet import Step
from training.engine.objectives.penalty import Penalised, Terms, sizes
from training.engine.objectives.psi import class_terms

Quantity = Literal["a_hat", "a", "logits"]
# The lowest A is the input, so a penalty on that layer alone would have no gradient.
UPPER_LAYER_WEIGHT = 0.1


def frame_errors(steps: Sequence[Step]) -> Tensor:
    """PredNet's L0 loss, which is half the mean absolute error of its frames. The first cannot be foreseen."""
    errors = [(step.a_hat[0].float() - step.a[0]).abs().mean((1, 2, 3)) / 2 for step in steps[1:]]
    return torch.stack(errors).mean(0)


def predictive_terms(
    steps: Sequence[Step], quantity: Quantity, logits: Tensor | None = None, targets: Tensor | None = None
) -> Terms:
    task = frame_errors(steps)
    error = torch.zeros_like(task)
    if logits is not None and targets is not None:
        of_classes = class_terms(logits, targets)
        task, error = task + of_classes.task, of_classes.error
        if quantity == "logits":
            return of_classes._replace(task=task)
    weighted = [
        torch.stack(sizes(values.float().flatten(1))) * (UPPER_LAYER_WEIGHT if layer else 1)
        for step in steps[1:]
        for layer, values in enumerate(getattr(step, quantity))
    ]
    return Terms(task, error, *torch.stack(weighted).sum(0) / (len(steps) - 1))


class PsiPredNetLoss(Penalised):
    def __init__(
        self, strength: float = 0.1, error_factor: float = 2.0, form: Form = "l1", quantity: Quantity = "a_hat"
    ) -> None:
        """On Â, keep λψ well below 0.5, or black frames become the best prediction."""
        super().__init__(strength, error_factor, form)
        self.quantity = quantity

    def forward(
        self, steps: Sequence[Step], ease: Tensor, logits: Tensor | None = None, targets: Tensor | None = None
    ) -> Tensor:
        """`steps` come from `PredNet.watch`. With a classifier's logits and targets, its loss is added."""
        return self.combine(predictive_terms(steps, self.quantity, logits, targets), ease)
