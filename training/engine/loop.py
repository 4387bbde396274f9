"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.datasets.errors import InputError
from training.engine.device import Hardware
from training.engine.evaluations.classification import loss_and_top1, outputs
from training.engine.inputs import Inputs

WARMUP_SHARE = 0.1
POINTS_PER_RUN = 50
MAX_STEPS_PER_POINT = 50

Report = Callable[[int, int, float, dict[str, float]], None]
"""Called with the step, the number of steps, the epoch and the values there."""


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    targets: Tensor
    """For every row of the dataset, on the CPU."""
    rows: dict[str, Tensor]
    """By split."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    max_steps: int | None
    weight_decay: float
    augment: bool
    freeze_batch_norm: bool


def fit(
    model: nn.Module,
    learning_rates: dict[nn.Module, float],
    examples: Examples,
    objective: nn.Module,
    ease: Tensor,
    schedule: Schedule,
    seed: int,
    hardware: Hardware,
    report: Report,
) -> int:
    """Train, keep the epoch with the lowest validation cross-entropy, and return that epoch.

    Batch order, crops and dropout depend on `seed` alone, which is what pairs the arms.
    """
    torch.manual_seed(seed)
    generator = torch.Generator().manual_seed(seed)
    training, validation = examples.rows["train"], examples.rows["val"]
    # Batches of nearly equal size: a last batch of one would break batch norm.
    per_epoch = min(math.ceil(len(training) / schedule.batch_size), len(training) // 2)
    steps = int(min(schedule.epochs * per_epoch, schedule.max_steps or math.inf))
    steps_per_point = min(math.ceil(steps / POINTS_PER_RUN), MAX_STEPS_PER_POINT)

    optimiser = torch.optim.AdamW(list(_parameter_groups(learning_rates, schedule.weight_decay)), fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _warmup_then_cosine(step, steps))
    scaler = hardware.scaler()
    recent_losses = []
    best_loss, best_epoch, best_state = math.inf, 0, {}

    for step, rows in zip(range(1, steps + 1), _batches(training, per_epoch, generator), strict=False):
        if (step - 1) % per_epoch == 0:
            _train_mode(model, schedule.freeze_batch_norm)
        batch = examples.inputs.batch(rows, generator if schedule.augment else None)
        targets = hardware.send(examples.targets[rows])
        with hardware.autocast():
            logits = model(batch)
        scaler.scale(objective(logits, targets, hardware.send(ease[rows]))).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        scheduler.step()
        # Plain cross-entropy, so that the curves of different arms can be compared.
        recent_losses.append(functional.cross_entropy(logits.detach(), targets))

        values = {}
        if step % steps_per_point == 0 or step == steps:
            values["train_loss"] = torch.stack(recent_losses).mean().item()
            recent_losses.clear()
        if step % per_epoch == 0 or step == steps:
            logits = outputs(model, examples.inputs, validation, schedule.batch_size, hardware)
            values["val_loss"], values["val_top1"] = loss_and_top1(logits.cpu(), examples.targets[validation])
            if values["val_loss"] < best_loss:
                best_loss, best_epoch = values["val_loss"], math.ceil(step / per_epoch)
                best_state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        if not all(map(math.isfinite, values.values())):
            raise InputError(f"the loss stopped being a finite number at step {step}; lower the learning_rate")
        if values:
            report(step, steps, step / per_epoch, values)

    model.load_state_dict(best_state)
    return best_epoch


def _train_mode(model: nn.Module, freeze_batch_norm: bool) -> None:
    model.train()
    for part in model.modules():
        if freeze_batch_norm and isinstance(part, nn.modules.batchnorm._BatchNorm):
            part.eval()


def _batches(rows: Tensor, per_epoch: int, generator: torch.Generator) -> Iterator[Tensor]:
    while True:
        yield from rows[torch.randperm(len(rows), generator=generator)].tensor_split(per_epoch)


def _parameter_groups(learning_rates: dict[nn.Module, float], weight_decay: float) -> Iterator[dict[str, Any]]:
    for module, rate in learning_rates.items():
        parameters = list(module.parameters())
        yield {"params": [p for p in parameters if p.ndim > 1], "lr": rate, "weight_decay": weight_decay}
        yield {"params": [p for p in parameters if p.ndim <= 1], "lr": rate, "weight_decay": 0.0}


def _warmup_then_cosine(step: int, steps: int) -> float:
    warmup = math.ceil(WARMUP_SHARE * steps)
    if step < warmup:
        return (step + 1) / warmup
    return 0.5 * (1 + math.cos(math.pi * (step + 1 - warmup) / (steps + 1 - warmup)))
