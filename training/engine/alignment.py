"""Training one model's arms on triplets. They share its frozen activations, and each has a contest of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from torch import nn

from experiments.datasets.folder import PsychDataset
from experiments.datasets.triplets import read_triplets
from training.engine.activations import Activations, Tap
from training.engine.arms import ARMS, ORIGINAL_ARM
from training.engine.contest import Contest
from training.engine.evaluations.bench import pictures_of
from training.engine.events import Run
from training.engine.inputs.batches import Inputs
from training.engine.learner import Member
from training.engine.marking import Scores
from training.engine.models.shortcuts import shortcuts
from training.engine.plan import Plan
from training.engine.problems.humanguidenet import Guided, entering_shape
from training.engine.problems.triplets import Images, Mapped, Original, TripletProblem
from training.engine.schedule import Schedule
from training.engine.stage import Network, Stage, Start


@dataclass
class TripletStage(Stage):
    problem: TripletProblem

    @property
    def rates(self) -> list[float]:
        defaults = self.problem.defaults
        return self.given_rates or [defaults.batch_norm_rate if self.has_batch_norm else defaults.rates["head"]]

    @cached_property
    def _inputs(self) -> Inputs:
        return self.problem

    def untrained(self, seed: int) -> Network:
        hardware = self.problem.workshop.hardware
        hardware.seed(seed)
        return Network(self.start.backbone, self.problem.head().to(hardware.device))

    def capacity(self, head: nn.Module) -> int:
        return super().capacity(head) if isinstance(self.problem, Mapped) else 1

    def schedule(self, seed: tuple[int, ...], epochs: int | None = None) -> Schedule:
        problem = self.problem
        return Schedule(
            problem.rows["train"],
            None,
            0 if problem.arm.method == ORIGINAL_ARM else self.given_epochs or problem.epochs,
            problem.batch_size,
            problem.workshop.train.max_steps,
            False,
            seed,
            problem.steps_per_epoch,
            problem.defaults.restart_epochs,
        )

    def test(self, network: Network, member: Member) -> Scores:
        with shortcuts(network.head, self.problem.workshop.hardware, pooled=True):
            return self.problem.test(network.head)


class Alignment:
    def __init__(self, plan: Plan, activations: Activations, start: Start) -> None:
        self._train, self._activations, self._start = plan.train, activations, start
        tap = None
        if any(ARMS[arm].has_branch for arm in plan.train.arms):
            entering_shape(activations.architecture, start.backbone)
            tap = Tap("entering", lambda entering: entering.flatten(1))

        def images(dataset: PsychDataset, splits: Collection[str]) -> Images:
            positions = [at for at, stimulus in enumerate(dataset.stimuli) if stimulus.split in splits]
            return Images(dataset, positions, activations.table(pictures_of(dataset, positions), tap))

        self._shown = images(PsychDataset(plan.dataset), ("train", "val", "test"))
        self._labelled = images(PsychDataset(plan.labelled), ("train", "val")) if plan.labelled else None
        self._triplets = read_triplets(self._shown.dataset, plan.train.alignment.split)

    def train(self, pending: Collection[Run]) -> None:
        train, activations = self._train, self._activations
        for run in pending:
            arm = ARMS[run.arm]
            kind = Guided if arm.has_branch else Original if run.arm == ORIGINAL_ARM else Mapped
            data = self._triplets, self._shown, self._labelled
            problem = kind(activations.workshop, activations.architecture, arm, activations, *data)
            stage = TripletStage(
                problem, self._start, "head", train.epochs, None, train.learning_rate, activations.micro_batch
            )
            Contest(stage).hold({run: run.arm}, pending)
