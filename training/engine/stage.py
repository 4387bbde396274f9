"""One backbone meeting one problem: what all the runs there share, and how a group of members is trained."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from experiments.datasets.files import remove
from training.engine.checkpoint import Checkpoint
from training.engine.config import Mode
from training.engine.frozen import features_name, features_of
from training.engine.inputs.batches import Inputs
from training.engine.inputs.cache import ArrayCache
from training.engine.inputs.features import Features
from training.engine.learner import Learner, Member
from training.engine.loop import History, Report, fit
from training.engine.marking import Scores, score
from training.engine.memory import MicroBatch
from training.engine.models.lora import adapted
from training.engine.models.shortcuts import shortcuts
from training.engine.problems.problem import Problem
from training.engine.schedule import Schedule

SCALING_SAMPLE = {"frozen": 1024, "trains": 64}
SIDE_BY_SIDE_PARAMETERS = 30_000_000
STEPS_THAT_REPAY_COMPILING = 5000


class Network(NamedTuple):
    backbone: nn.Module
    head: nn.Module


class Start(NamedTuple):
    backbone: nn.Module
    """Never changed: runs train copies."""
    is_trained: bool
    folder: Path | None
    """Where it is saved, unless these are its published weights."""
    origin: str
    """In words, for the record."""


@dataclass
class Stage:
    problem: Problem
    start: Start
    mode: Mode
    given_epochs: int | None
    given_batch_size: int | None
    given_rates: list[float] | None
    micro_batch: MicroBatch
    runs: int = 1

    @property
    def epochs(self) -> int:
        return self.given_epochs or self.problem.defaults.epochs[self.mode]

    @property
    def batch_size(self) -> int:
        return self.given_batch_size or self.problem.defaults.batch_size

    @property
    def augments(self) -> bool:
        return self.problem.workshop.train.augment and self.problem.augments and self.mode != "head"

    @property
    def changes_backbone(self) -> bool:
        return self.mode != "head" or self.problem.has_decoder

    @property
    def has_batch_norm(self) -> bool:
        return any(isinstance(part, nn.BatchNorm2d) for part in self.start.backbone.modules())

    @property
    def rates(self) -> list[float]:
        defaults = self.problem.defaults
        if self.given_rates:
            return self.given_rates
        if not self.start.is_trained and (self.mode == "full" or self.problem.has_decoder):
            return [defaults.scratch_rate]
        return [defaults.batch_norm_rate if self.mode == "full" and self.has_batch_norm else defaults.rates[self.mode]]

    @cached_property
    def _features_folder(self) -> Path:
        """Later sweeps can use a published backbone's features. Others are large, or serve only this stage."""
        workshop = self.problem.workshop
        is_kept = self.problem.is_pooled and not self.start.folder
        return (workshop.cache if is_kept else workshop.scratch) / features_name(self.problem, self.start.backbone)

    @cached_property
    def _inputs(self) -> Inputs:
        problem, pictures = self.problem, self.problem.pictures
        if self.mode != "head":
            return pictures
        rows = torch.cat(list(problem.rows.values()))
        with problem.workshop.team.leader_first():
            make = partial(features_of, problem, self.start.backbone, rows, self.micro_batch)
            return Features(ArrayCache(self._features_folder, int(rows.max()) + 1, make), problem.workshop.hardware)

    @property
    def _standardises(self) -> bool:
        """A network that trains from scratch soon leaves the scale of its first features behind."""
        return self.problem.is_pooled and (self.mode != "full" or self.start.is_trained)

    @cached_property
    def _sample_features(self) -> Tensor:
        """Enough of them to size, centre and scale a head."""
        rows = self.problem.rows["train"]
        count = SCALING_SAMPLE["frozen" if self.mode == "head" else "trains"] if self._standardises else 1
        sample = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:count]]
        if self.mode == "head":
            return self._inputs.batch(sample).cpu()
        computed = features_of(self.problem, self.start.backbone, sample, self.micro_batch)
        return torch.from_numpy(np.stack([features for _, features in computed]))

    def untrained(self, seed: int) -> Network:
        workshop, backbone, features = self.problem.workshop, self.start.backbone, self._sample_features
        workshop.hardware.seed(seed)
        head = self.problem.new_head(features, standardise=self._standardises)
        if self.mode == "full" and not self.start.is_trained:
            backbone = workshop.hardware.place(self.problem.architecture.build(pretrained=False))
        return Network(backbone, head.to(workshop.hardware.device))

    def capacity(self, head: nn.Module) -> int:
        """How many members can train side by side."""
        if self.changes_backbone or not self.problem.is_pooled:
            return 1
        return max(1, SIDE_BY_SIDE_PARAMETERS // sum(value.numel() for value in head.parameters()))

    def schedule(self, seed: tuple[int, ...], epochs: int | None = None) -> Schedule:
        problem, max_steps = self.problem, self.problem.workshop.train.max_steps
        rows = problem.rows["train"]
        return Schedule(rows, problem.widths, epochs or self.epochs, self.batch_size, max_steps, self.augments, seed)

    @cached_property
    def _training_encoder(self) -> Callable[[Any, Tensor], Tensor]:
        workshop, encode = self.problem.workshop, self.problem.encode
        wanted = workshop.train.compile
        if wanted is None:
            is_long = self.runs * self.schedule((0,)).steps >= STEPS_THAT_REPAY_COMPILING
            wanted = is_long and workshop.hardware.device.type == "cuda"
        # Lines come in too many widths.
        if not wanted or self.problem.widths is not None:
            return encode
        # Without a working compiler, training goes on as it would have.
        torch._dynamo.config.suppress_errors = workshop.train.compile is None
        compiled = torch.compile(encode, dynamic=False)
        return lambda backbone, batch: (compiled if backbone.training else encode)(backbone, batch)

    def _learner(self, backbone: nn.Module, heads: Sequence[nn.Module], members: Sequence[Member]) -> Learner:
        encode = None if self.mode == "head" else self._training_encoder
        return Learner(self.problem, self._inputs, encode, backbone if self.changes_backbone else None, heads, members)

    def train(
        self,
        start: Network,
        members: Sequence[Member],
        schedule: Schedule,
        checkpoint: Checkpoint,
        report: Report,
        *,
        keep: bool,
    ) -> list[tuple[Network, History]]:
        """Train a copy of `start` for each member."""
        problem, workshop = self.problem, self.problem.workshop
        backbone: Any = deepcopy(start.backbone) if self.changes_backbone else start.backbone
        heads = [deepcopy(start.head) for _ in members]
        with ExitStack() as changes:
            if self.mode == "lora":
                workshop.hardware.seed(schedule.dropout_seed(0, 0))
                changes.enter_context(adapted(backbone, workshop.train.lora_rank))
            elif self.mode == "head" and problem.has_decoder:
                backbone.encoder.requires_grad_(False)
            changes.enter_context(
                shortcuts(nn.ModuleList([backbone, *heads]), workshop.hardware, pooled=problem.is_pooled)
            )
            on_trained_backbone = self.mode == "lora" or (self.mode == "full" and self.start.is_trained)
            histories = fit(
                self._learner(backbone, heads, members),
                schedule,
                problem.defaults.head_rate if on_trained_backbone else None,
                self.micro_batch,
                checkpoint,
                report,
                freeze_batch_norm=self.start.is_trained and workshop.train.freeze_batch_norm,
                keep=keep,
            )
        return [(Network(backbone, head), history) for head, history in zip(heads, histories, strict=True)]

    def test(self, network: Network, member: Member) -> Scores:
        with shortcuts(network.backbone, self.problem.workshop.hardware, pooled=self.problem.is_pooled):
            learner = self._learner(network.backbone, [network.head], [member])
            return score(learner, "test", self.batch_size, self.micro_batch)

    def tidy(self) -> None:
        workshop = self.problem.workshop
        if self.mode == "head" and workshop.team.leads and self._features_folder.parent == workshop.scratch:
            remove(self._features_folder)
