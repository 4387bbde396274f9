"""ψ for classification."""

from torch import Tensor

from training.engine.objectives.penalty import Penalised, Terms, sizes


def class_terms(logits: Tensor, targets: Tensor) -> Terms:
    """logits: … × batch × classes. targets: batch."""
    logits = logits.float()
    chosen = targets.expand(logits.shape[:-1])
    cross_entropy = -logits.log_softmax(-1).gather(-1, chosen[..., None]).squeeze(-1)
    return Terms(cross_entropy, (logits.argmax(-1) != chosen).float(), *sizes(logits))


class PsiLoss(Penalised):
    def forward(self, logits: Tensor, targets: Tensor, ease: Tensor) -> Tensor:
        """logits: batch × classes. targets: batch. ease: batch, in [0, 1], NaN where there is no RT."""
        return self.combine(class_terms(logits, targets), ease)
