"""Running a backbone that does not train, once for all who need its features."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from experiments.datasets.sections import fingerprint
from training.engine.inputs.batches import testing_batches
from training.engine.lanes import in_passes
from training.engine.memory import MicroBatch
from training.engine.models.shortcuts import shortcuts
from training.engine.problems.problem import Problem

# Small batches stay in a CPU's cache.
BATCH_SIZE = {"cpu": 16, "cuda": 128, "mps": 64}


def features_of(
    problem: Problem, backbone: nn.Module, rows: Tensor, micro_batch: MicroBatch
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each row, with its positions × features."""
    hardware, done = problem.workshop.hardware, 0

    @torch.no_grad()
    def encode(rows: Tensor) -> Tensor:
        batch = problem.pictures.batch(rows)
        with hardware.autocast():
            return problem.encode(backbone, batch).float().cpu()

    with shortcuts(backbone.eval(), hardware, pooled=problem.is_pooled):
        for batch in testing_batches(rows, BATCH_SIZE[hardware.device.type], problem.widths):
            parts = micro_batch.fitting(partial(in_passes, hardware, encode, batch), len(batch))
            yield from zip(batch.tolist(), torch.cat(parts).numpy(), strict=True)
            done += len(batch)
            problem.workshop.progress("Computing features", done, len(rows))


def features_name(problem: Problem, backbone: nn.Module) -> str:
    """Changes with anything that the features depend on."""
    weights = hashlib.sha256()
    for tensor in backbone.state_dict().values():
        weights.update(tensor.cpu().contiguous().numpy())
    architecture, workshop = problem.architecture, problem.workshop
    return fingerprint(
        problem.data_hash,
        problem.describe_inputs(augmented=False),
        [architecture.choice.resolved, architecture.mean, architecture.std, problem.is_pooled],
        workshop.train.prednet.model_dump(include={"still_steps", "readout"}),
        str(workshop.hardware),
        weights.hexdigest(),
    )
