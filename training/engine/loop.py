"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from experiments.datasets.errors import InputError
from training.engine.checkpoint import Checkpoint
from training.engine.descent import Descent
from training.engine.learner import Learner
from training.engine.marking import score
from training.engine.memory import MicroBatch
from training.engine.schedule import Schedule

POINTS_PER_RUN = 50
MAX_STEPS_PER_POINT = 50

Report = Callable[[int, int, dict[str, float]], None]
"""Called with a member's place, the step and the values there."""


@dataclass
class History:
    """Of one member. Plain types, so that a checkpoint loads without running code."""

    points: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    badness: float = math.inf
    best_epoch: int = 0
    best_state: dict[str, Tensor] = field(default_factory=dict)


def fit(
    learner: Learner,
    schedule: Schedule,
    head_rate: float | None,
    micro_batch: MicroBatch,
    checkpoint: Checkpoint,
    report: Report,
    *,
    freeze_batch_norm: bool,
    keep: bool,
) -> list[History]:
    """Train, or go on from the checkpoint, and leave each member at its best epoch on validation data.

    With `keep`, the outcome stays in the checkpoint, so that it is never trained again.
    """
    team, members = learner.problem.workshop.team, range(len(learner.members))
    saved = checkpoint.read() or {"step": 0, "histories": [{} for _ in members], "recent": []}
    team.wait()
    histories = [History(**history) for history in saved["histories"]]
    for at in members:
        for step, values in histories[at].points:
            report(at, step, values)

    def save(step: int, **rest: Any) -> None:
        if team.leads:
            state = {"step": step, "histories": list(map(vars, histories)), "micro_batch": micro_batch.size}
            checkpoint.write(state | rest)

    micro_batch.size = min(micro_batch.size, saved.get("micro_batch", micro_batch.size))
    if saved["step"] < schedule.steps:
        _train_mode(learner, freeze_batch_norm)
        descent = Descent(learner, schedule, head_rate, micro_batch)
        if saved["step"]:
            for at in members:
                learner.restore(at, saved["states"][at])
            descent.optimiser.load_state_dict(saved.pop("optimiser"))
            descent.scaler.load_state_dict(saved["scaler"])
            del saved["states"]
        recent = [losses.to(learner.problem.workshop.hardware.device) for losses in saved["recent"]]
        steps_per_point = min(math.ceil(schedule.steps / POINTS_PER_RUN), MAX_STEPS_PER_POINT)

        for step, rows, draws in schedule.after(saved["step"]):
            recent.append(descent.step(step, rows, draws))
            news: list[dict[str, float]] = [{} for _ in members]
            if step % steps_per_point == 0 or step == schedule.steps:
                news = [{"train_loss": loss} for loss in torch.stack(recent).mean(0).tolist()]
                recent.clear()
            if step % schedule.per_epoch == 0 or step == schedule.steps:
                _validate(learner, histories, news, math.ceil(step / schedule.per_epoch), schedule, micro_batch)
                _train_mode(learner, freeze_batch_norm)
            for at, values in enumerate(news):
                if not all(map(math.isfinite, values.values())):
                    member = learner.members[at]
                    raise InputError(
                        f"{member.run}: the loss stopped being a finite number by step {step}; "
                        f"lower the learning_rate from {member.settings.learning_rate:g}"
                    )
                if values:
                    histories[at].points.append((step, values))
                    report(at, step, values)
            if checkpoint.is_due and step < schedule.steps:
                optimiser, scaler = descent.optimiser.state_dict(), descent.scaler.state_dict()
                save(
                    step, states=list(map(learner.state_of, members)), optimiser=optimiser, scaler=scaler, recent=recent
                )
        if keep:
            save(schedule.steps)

    for at in members:
        learner.restore(at, histories[at].best_state)
        histories[at].best_state = {}
    return histories


def _validate(
    learner: Learner,
    histories: list[History],
    news: list[dict[str, float]],
    epoch: int,
    schedule: Schedule,
    micro_batch: MicroBatch,
) -> None:
    learner.problem.workshop.team.take_leaders_statistics(learner)
    for at, values in enumerate(score(learner, "val", schedule.batch_size, micro_batch).values):
        news[at] |= {f"val_{name}": value for name, value in values.items()}
        if (badness := learner.problem.badness(values)) < histories[at].badness:
            histories[at].badness, histories[at].best_epoch = badness, epoch
            state = learner.state_of(at)
            histories[at].best_state = {name: value.detach().to("cpu", copy=True) for name, value in state.items()}


def _train_mode(model: nn.Module, freeze_batch_norm: bool) -> None:
    model.train()
    for part in model.modules():
        if freeze_batch_norm and isinstance(part, nn.modules.batchnorm._BatchNorm):
            part.eval()
