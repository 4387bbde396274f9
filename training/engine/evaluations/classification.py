"""A model's outputs on held-out images, and how good they are."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.datasets.progress import Progress, unwatched
from training.engine.device import Hardware
from training.engine.inputs import Inputs


@torch.no_grad()
def outputs(
    model: nn.Module, inputs: Inputs, rows: Tensor, batch_size: int, hardware: Hardware, progress: Progress = unwatched
) -> Tensor:
    model.eval()
    batches = []
    for number, batch_rows in enumerate(rows.split(batch_size)):
        batch = inputs.batch(batch_rows)
        with hardware.autocast():
            batches.append(model(batch).float())
        progress("Computing features", number * batch_size + len(batch_rows), len(rows))
    return torch.cat(batches)


def loss_and_top1(logits: Tensor, targets: Tensor) -> tuple[float, float]:
    correct = int((logits.argmax(dim=1) == targets).sum())
    return functional.cross_entropy(logits, targets).item(), correct / len(targets)
