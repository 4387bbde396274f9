"""The runs of one seed at one stage. Each tries its settings, keeps the best on validation data, and is tested once."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from experiments.datasets.files import remove
from experiments.datasets.sections import fingerprint
from training.engine.arms import ARMS
from training.engine.checkpoint import Checkpoint
from training.engine.config import RECIPE_VERSION
from training.engine.ease import ease_in
from training.engine.events import SHARED_ARM, Finished, Point, Run, Started
from training.engine.learner import Member
from training.engine.loop import History
from training.engine.results import CHECKPOINT_FORMAT, Attempt, RunRecord, run_folder
from training.engine.schedule import Schedule
from training.engine.stage import Network, Stage
from training.engine.tuning import candidates
from training.engine.weights import save_run


class Outcome(NamedTuple):
    member: Member
    network: Network
    history: History


@dataclass
class Contest:
    stage: Stage
    source_epochs: int = 0
    scores_original: bool = False

    def __post_init__(self) -> None:
        self._problem, self._workshop = self.stage.problem, self.stage.problem.workshop
        self._original: dict[str, float] = {}

    @cached_property
    def _real_ease(self) -> NDArray[np.float64]:
        return self._problem.ease()

    def _members(self, arms: Mapping[Run, str]) -> list[Member]:
        defaults, train = self._problem.defaults, self._workshop.train
        tried = candidates(list(arms.values()), train, self.stage.rates, defaults)
        members = []
        for run, name in arms.items():
            if ARMS[name].rts == "none":
                ease = torch.ones(1).expand(int(self._problem.rows["train"].max()) + 1)
            else:
                ease = torch.from_numpy(ease_in(ARMS[name], self._real_ease, run.seed)).float()
            members += [Member(run, ARMS[name], settings, ease) for settings in tried[name]]
        return members

    def hold(self, arms: Mapping[Run, str], pending: Collection[Run]) -> None:
        """`arms` says with which objective each run of the seed trains."""
        first, members = next(iter(arms)), self._members(arms)
        folder = self._workshop.unfinished / fingerprint(first.model_dump())
        start, schedule = self.stage.untrained(first.seed), self.stage.schedule((first.seed, 0))
        if self.scores_original and not self._original:
            self._original = _without_loss(self.stage.test(start, members[0]).values[0])
        if self.source_epochs:
            shared = self._members({first.model_copy(update={"arm": SHARED_ARM}): "control"})[:1]
            plain = self.stage.schedule((first.seed, 1), self.source_epochs)
            start = self._train(start, shared, plain, Checkpoint(folder / SHARED_ARM), keep=True)[0].network

        capacity, budget = self.stage.capacity(start.head), len(members) // len(arms)
        keep = budget > 1 and capacity == 1  # heads side by side are quickly trained again
        attempts: list[Attempt] = []
        best: Outcome | None = None
        began = time.monotonic()
        # Groups follow from the plan alone, so that a resumed sweep finds their checkpoints.
        for at in range(0, len(members), capacity):
            group = members[at : at + capacity]
            if not any(member.run in pending for member in group):
                continue
            checkpoints = folder / group[0].run.arm
            for outcome in self._train(start, group, schedule, Checkpoint(checkpoints / str(at)), keep=keep):
                if outcome.member.run not in pending:
                    continue
                attempts.append(Attempt(settings=outcome.member.settings, validation=_at_best(outcome.history)))
                best = outcome if best is None or outcome.history.badness < best.history.badness else best
                if len(attempts) == budget:
                    self._finish(best, attempts, schedule, time.monotonic() - began)
                    attempts, best = [], None
            del outcome  # it holds a whole network
            if not attempts:
                began = time.monotonic()
                self._forget(checkpoints)
        self._forget(folder / SHARED_ARM)  # other arms' checkpoints may be another process's

    def _forget(self, checkpoints: Path) -> None:
        if self._workshop.team.leads:
            remove(checkpoints)

    def _train(
        self, start: Network, group: Sequence[Member], schedule: Schedule, checkpoint: Checkpoint, *, keep: bool
    ) -> list[Outcome]:
        """A run's curve is that of its first member in the group."""
        shown: dict[Run, int] = {}
        for at, member in enumerate(group):
            if shown.setdefault(member.run, at) == at:
                self._workshop.emit(Started(run=member.run))

        def report(at: int, step: int, values: dict[str, float]) -> None:
            if shown[group[at].run] == at:
                self._show(group[at].run, schedule, step, values)

        trained = self.stage.train(start, group, schedule, checkpoint, report, keep=keep)
        return [Outcome(member, *result) for member, result in zip(group, trained, strict=True)]

    def _show(self, run: Run, schedule: Schedule, step: int, values: dict[str, float]) -> None:
        epoch = step / schedule.per_epoch
        self._workshop.emit(Point(run=run, step=step, steps=schedule.steps, epoch=epoch, values=values))

    def _finish(self, best: Outcome, attempts: list[Attempt], schedule: Schedule, seconds: float) -> None:
        run, stage, problem, workshop = best.member.run, self.stage, self._problem, self._workshop
        if len(attempts) > 1:
            workshop.emit(Started(run=run))
            for step, values in best.history.points:
                self._show(run, schedule, step, values)
        scores = stage.test(best.network, best.member)
        metrics = _without_loss(scores.values[0])
        record = RunRecord(
            format_version=CHECKPOINT_FORMAT,
            run=run,
            architecture=problem.architecture.choice.resolved,
            metrics=metrics,
            counts={name: round(scores.counts[name]) for name in metrics},
            original=self._original,
            test_images=len(problem.rows["test"]),
            classes=problem.classes,
            started_from=stage.start.origin,
            mode=stage.mode,
            epochs=schedule.epochs,
            steps=schedule.steps,
            best_epoch=best.history.best_epoch,
            batch_size=schedule.batch_size,
            micro_batch_size=min(stage.micro_batch.size, schedule.batch_size),
            settings=best.member.settings,
            train=workshop.train.model_dump(exclude={"models": True, "prednet": {"frames"}}),
            attempts=attempts,
            validation_losses=[
                (step / schedule.per_epoch, values["val_loss"])
                for step, values in best.history.points
                if "val_loss" in values
            ],
            inputs=problem.describe_inputs(augmented=stage.augments),
            rt_max_ms=None if best.member.arm.rts == "none" else problem.rt_max_ms,
            dataset_hash=problem.data_hash,
            simulated=workshop.simulated,
            device=str(workshop.hardware),
            processes=workshop.team.size,
            versions=self._versions,
            seconds=round(seconds, 2),
        )
        if workshop.team.leads:
            backbone = best.network.backbone if stage.changes_backbone else stage.start.folder
            save_run(run_folder(workshop.out, run), record, problem, backbone, best.network.head, scores)
        workshop.team.wait()
        workshop.emit(Finished(run=run, metrics=metrics))

    @cached_property
    def _versions(self) -> dict[str, str]:
        packages = [*self._problem.architecture.packages, *["peft"] * (self.stage.mode == "lora")]
        return {package: version(package) for package in packages} | {"Fechner recipe": str(RECIPE_VERSION)}


def _without_loss(values: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if name != "loss"}


def _at_best(history: History) -> dict[str, float]:
    validations = [values for _, values in history.points if "val_loss" in values]
    best = validations[history.best_epoch - 1] if validations else {}
    return {name.removeprefix("val_"): value for name, value in best.items() if name.startswith("val_")}
