"""One step of the optimiser. Its gradient is the whole batch's, however passes and processes divide that."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from experiments.datasets.errors import InputError
from training.engine.lanes import at_once, has_lanes
from training.engine.learner import Learner
from training.engine.memory import MicroBatch
from training.engine.schedule import Schedule


class Descent:
    def __init__(self, learner: Learner, schedule: Schedule, head_rate: float | None, micro_batch: MicroBatch) -> None:
        """Without a `head_rate`, heads learn at their member's rate."""
        self._learner, self._schedule, self._micro_batch = learner, schedule, micro_batch
        self._hardware, self._team = learner.problem.workshop.hardware, learner.problem.workshop.team
        adam = torch.optim.Adam if learner.problem.defaults.decays_through_gradient else torch.optim.AdamW
        self.optimiser = adam(_parameter_groups(learner, head_rate), fused=True)
        self.scaler = self._hardware.scaler()
        self._model: Any = learner
        self._halves_at_once = has_lanes(self._hardware) and self._team.size == 1 and self._passes_are_independent()
        if self._team.size > 1:
            self._rehearse()
            self._model = self._team.joined(learner)

    def _passes_are_independent(self) -> bool:
        """Not if a pass draws random numbers or updates batch norm, since threads would do that in any order."""
        learner = self._learner
        if learner.backbone is None or learner.problem.has_decoder or learner.problem.workshop.train.compile:
            return False
        if any(part.training and isinstance(part, nn.modules.batchnorm._BatchNorm) for part in learner.modules()):
            return False
        before = torch.get_rng_state()
        with torch.no_grad():
            learner(self._schedule.rows[:1], None)
        return torch.equal(before, torch.get_rng_state())

    def _rehearse(self) -> None:
        """A process that ran out of memory would leave the others waiting, so each tries the largest batch alone."""
        schedule, learner = self._schedule, self._learner
        if len(schedule.rows) // schedule.per_pass < self._team.size:
            raise InputError(f"train.batch_size: a batch has too few images for {self._team.size} processes to share")
        rows = schedule.rows
        if schedule.widths is not None:
            rows = rows[schedule.widths[rows].argsort(descending=True)]
        rows = rows[: -(-schedule.batch_size // self._team.size)]
        statistics = [buffer.clone() for buffer in learner.buffers()]
        # Room for the optimiser's two moments, and the gradients' shared copy.
        reserved = [value.new_empty(3, *value.shape) for value in learner.parameters() if value.requires_grad]
        self._micro_batch.fitting(partial(self._accumulate, 0, rows, None, 1), len(rows))
        reserved.clear()
        for buffer, before in zip(learner.buffers(), statistics, strict=True):
            buffer.copy_(before)

    def _accumulate(self, step: int, rows: Tensor, draws: Tensor | None, scale: float, size: int) -> Tensor:
        self.optimiser.zero_grad()
        self._hardware.seed(self._schedule.dropout_seed(step, self._team.rank))
        if self._halves_at_once and size >= len(rows):
            return self._in_halves(rows, draws, scale)
        parts = torch.arange(len(rows)).tensor_split(-(-len(rows) // size))
        sums = []
        for part in parts:
            alone = self._model is not self._learner and part is not parts[-1]
            with self._model.no_sync() if alone else nullcontext():
                loss, of_part = self._model(rows[part], None if draws is None else draws[part])
                self.scaler.scale(loss * scale).backward()
            sums.append(of_part)
        return torch.stack(sums).sum(0)

    def _in_halves(self, rows: Tensor, draws: Tensor | None, scale: float) -> Tensor:
        trained = [value for value in self._learner.parameters() if value.requires_grad]

        def gradients(half: Tensor) -> tuple[Tensor, Sequence[Any]]:
            loss, sums = self._learner(rows[half], None if draws is None else draws[half])
            return sums, torch.autograd.grad(self.scaler.scale(loss * scale), trained, allow_unused=True)

        halves = at_once([partial(gradients, half) for half in torch.arange(len(rows)).tensor_split(2)])
        (sums, first), (more_sums, second) = halves
        for value, one, other in zip(trained, first, second, strict=True):
            # The fused optimiser needs each gradient laid out as its weight is.
            value.grad = None if one is None else torch.add(one, other, out=torch.empty_like(value))
        return sums + more_sums

    def step(self, step: int, rows: Tensor, draws: Tensor | None) -> Tensor:
        """Returns each member's mean plain loss."""
        learner, team = self._learner, self._team
        ours = team.share(rows)
        work = partial(
            self._accumulate, step, ours, None if draws is None else team.share(draws), team.size / len(rows)
        )
        sums = work(self._micro_batch.size) if team.size > 1 else self._micro_batch.fitting(work, len(ours))
        mean_weights, plain_losses = team.total(sums) / len(rows)

        self.scaler.unscale_(self.optimiser)
        for at, member in enumerate(learner.members):
            # The mean weight is known only now. Dividing within each pass would erase the weights of small ones.
            if member.arm.form == "weighted":
                gradients = [value.grad for value in learner.parts(at).parameters() if value.grad is not None]
                torch._foreach_div_(gradients, mean_weights[at])
        if limit := learner.problem.defaults.max_gradient_norm:
            nn.utils.clip_grad_norm_(learner.parameters(), limit)
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * self._schedule.rate_factor(step)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return plain_losses


def _parameter_groups(learner: Learner, head_rate: float | None) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for at, member in enumerate(learner.members):
        for name, value in learner.parts(at).named_parameters():
            rate = (name.startswith("head.") and head_rate) or member.settings.learning_rate
            if value.requires_grad:
                groups[rate, member.settings.weight_decay * (value.ndim > 1)].append(value)
    return [{"params": values, "peak": rate, "weight_decay": decay} for (rate, decay), values in groups.items()]
