"""Running a backbone that does not train, once for all who need its features."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from experiments.datasets.sections import fingerprint
from training.engine.inputs.batches import Inputs, testing_batches
from training.engine.lanes import in_passes
from training.engine.memory import MicroBatch
from training.engine.models.shortcuts import shortcuts
from training.engine.problems.problem import Problem
from training.engine.workshop import Workshop

# Small batches stay in a CPU's cache.
BATCH_SIZE = {"cpu": 16, "cuda": 128, "mps": 64}


def outputs_of(
    workshop: Workshop,
    pictures: Inputs,
    compute: Callable[[Tensor], Tensor],
    rows: Tensor,
    micro_batch: MicroBatch,
    widths: Tensor | None = None,
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each row, with what `compute` makes of its picture."""
    hardware, done = workshop.hardware, 0

    @torch.no_grad()
    def encode(rows: Tensor) -> Tensor:
        batch = pictures.batch(rows)
        with hardware.autocast():
            return compute(batch).float().cpu()

    for batch in testing_batches(rows, BATCH_SIZE[hardware.device.type], widths):
        parts = micro_batch.fitting(partial(in_passes, hardware, encode, batch), len(batch))
        yield from zip(batch.tolist(), torch.cat(parts).numpy(), strict=True)
        done += len(batch)
        workshop.progress("Computing features", done, len(rows))


def features_of(
    problem: Problem, backbone: nn.Module, rows: Tensor, micro_batch: MicroBatch
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each row, with its positions × features."""
    workshop, encode = problem.workshop, partial(problem.encode, backbone)
    with shortcuts(backbone.eval(), workshop.hardware, pooled=problem.is_pooled):
        yield from outputs_of(workshop, problem.pictures, encode, rows, micro_batch, problem.widths)


def weights_hash(network: nn.Module) -> str:
    weights = hashlib.sha256()
    for tensor in network.state_dict().values():
        weights.update(tensor.cpu().contiguous().numpy())
    return weights.hexdigest()


def features_name(problem: Problem, backbone: nn.Module) -> str:
    """Changes with anything that the features depend on."""
    architecture, workshop = problem.architecture, problem.workshop
    return fingerprint(
        problem.data_hash,
        problem.describe_inputs(augmented=False),
        [architecture.choice.resolved, architecture.mean, architecture.std, problem.is_pooled],
        workshop.train.prednet.model_dump(include={"still_steps", "readout"}),
        str(workshop.hardware),
        weights_hash(backbone),
    )
