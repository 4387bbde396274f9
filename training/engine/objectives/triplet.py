"""The likelihood of people's triplet answers (Hebart et al. 2020), with one answer to a triplet or many."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def triplet_losses(triplets: Tensor, votes: Tensor, *, anchored: bool, temperature: float | None = None) -> Tensor:
    """For each triplet, the negative log-likelihood of all its answers.

    triplets: batch × 3 × features. votes: batch × 3, how often each image was left out of the similar pair. An anchored
    triplet's reference comes first, and is never left out. With a temperature, cosines take the place of dot products.
    """
    if temperature:
        triplets = functional.normalize(triplets, dim=-1) / temperature**0.5
    first, second, third = triplets.unbind(1)
    pairs = [(second, third), (first, third), (first, second)][anchored:]
    logits = torch.stack([(one * other).sum(-1) for one, other in pairs], 1)
    return -(votes[:, int(anchored) :] * logits.log_softmax(1)).sum(1)


class TripletLoss(nn.Module):
    def __init__(self, anchored: bool = False, temperature: float | None = None) -> None:
        super().__init__()
        self.anchored, self.temperature = anchored, temperature

    def forward(self, triplets: Tensor, votes: Tensor) -> Tensor:
        """The mean over answers."""
        return triplet_losses(triplets, votes, anchored=self.anchored, temperature=self.temperature).sum() / votes.sum()
