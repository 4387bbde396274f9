"""ψ for text that is written token by token."""

from torch import Tensor
from torch.nn import functional

from training.engine.objectives.penalty import Penalised, Terms, sizes

PADDING = -100


def sequence_terms(logits: Tensor, labels: Tensor) -> Terms:
    logits, real = logits.float(), labels != PADDING
    lengths = real.sum(-1).clamp(min=1)
    losses = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view_as(labels)
    wrong = (logits.argmax(-1) != labels) & real
    return Terms(losses.sum(-1) / lengths, wrong.sum(-1) / lengths, *sizes(logits, real))


class PsiSequenceLoss(Penalised):
    def forward(self, logits: Tensor, labels: Tensor, ease: Tensor) -> Tensor:
        """logits: batch × tokens × vocabulary, teacher-forced. labels: batch × tokens, with -100 for padding."""
        return self.combine(sequence_terms(logits, labels), ease)
