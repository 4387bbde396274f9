"""What holds a linear map back (Muttenthaler et al. 2023, "Improving neural network representations using human
similarity judgments").

    naive  = triplets + λ · |W|
    global = triplets + λ · |W − mean(diag W) · I|²
    gLocal = (1 − α) · triplets + α · local + λ · |W − mean(diag W) · I|²
"""

import torch
from torch import Tensor
from torch.nn import functional


def distance_from_scaled_identity(weight: Tensor) -> Tensor:
    """Squared."""
    return weight.square().sum() - weight.diagonal().sum().square() / len(weight)


def neighbour_logits(features: Tensor, tau: float) -> Tensor:
    """batch × batch: the log of how likely each image is to pick each other one as its neighbour."""
    directions = functional.normalize(features, dim=-1)
    itself = torch.eye(len(features), dtype=torch.bool, device=features.device)
    return (directions @ directions.T / tau).masked_fill(itself, -1e9).log_softmax(1)


def local_loss(neighbours: Tensor, mapped: Tensor, tau: float) -> Tensor:
    """`neighbours` are the probabilities before the map."""
    return -(neighbours * neighbour_logits(mapped, tau)).sum(1).mean()
