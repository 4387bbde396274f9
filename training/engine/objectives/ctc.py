"""ψ for text that is read frame by frame. Symbol 0 is the blank."""

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torch.nn import functional

from training.engine.objectives.penalty import Penalised, Terms, sizes


def best_paths(logits: Tensor, frames: Tensor) -> list[list[int]]:
    """Greedy decoding: the likeliest symbol of each frame, without repeats and blanks."""
    likeliest = logits.argmax(-1).cpu()
    paths = (row[:count].unique_consecutive() for row, count in zip(likeliest, frames.tolist(), strict=True))
    return [path[path > 0].tolist() for path in paths]


def ctc_terms(logits: Tensor, targets: Tensor, frames: Tensor, lengths: Tensor) -> Terms:
    logits, device = logits.float(), logits.device
    log_p = logits.log_softmax(-1).transpose(0, 1)
    if device.type == "mps":  # it has no CTC kernel
        log_p = log_p.cpu()
    # A line with fewer frames than its text needs has an infinite loss, and teaches nothing.
    ctc = functional.ctc_loss(log_p, targets.to(log_p.device), frames, lengths, reduction="none", zero_infinity=True)
    errors = [
        min(1.0, Levenshtein.distance(path, target[:length]) / max(1, length))
        for path, target, length in zip(best_paths(logits, frames), targets.tolist(), lengths.tolist(), strict=True)
    ]
    real = torch.arange(logits.shape[1], device=device) < frames.to(device)[:, None]
    return Terms(ctc.to(device) / lengths.to(device).clamp(min=1), logits.new_tensor(errors), *sizes(logits, real))


class PsiCTCLoss(Penalised):
    def forward(self, logits: Tensor, targets: Tensor, frames: Tensor, lengths: Tensor, ease: Tensor) -> Tensor:
        """logits: batch × frames × symbols, before any softmax. targets: batch × characters, padded.

        `frames` and `lengths` count each line's unpadded frames and characters.
        """
        return self.combine(ctc_terms(logits, targets, frames, lengths), ease)
