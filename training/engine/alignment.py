"""Training one model's arms on triplets. They share its frozen activations, and each has a contest of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from torch import nn

from experiments.datasets.folder import PsychDataset
from experiments.datasets.triplets import read_triplets
from training.engine.activations import Activations, Tap
from training.engine.arms import ARMS, ORIGINAL_ARM
from training.engine.config import SOURCE
from training.engine.contest import Contest
from training.engine.evaluations.bench import pictures_of
from training.engine.events import Run
from training.engine.grid import seeds_of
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


def align(plan: Plan, activations: Activations, start: Start, pending: Collection[Run]) -> None:
    train, workshop, architecture = plan.train, activations.workshop, activations.architecture
    tap = None
    if any(ARMS[arm].has_branch for arm in train.arms):
        entering_shape(architecture, start.backbone)
        tap = Tap("entering", lambda entering: entering.flatten(1))

    def images(dataset: PsychDataset, splits: Collection[str]) -> Images:
        positions = [at for at, stimulus in enumerate(dataset.stimuli) if stimulus.split in splits]
        return Images(dataset, positions, activations.table(pictures_of(dataset, positions), tap))

    shown = images(PsychDataset(plan.dataset), ("train", "val", "test"))
    labelled = images(PsychDataset(plan.labelled), ("train", "val")) if plan.labelled else None
    triplets = read_triplets(shown.dataset, train.alignment.split)
    for seed in seeds_of(plan):
        for name, arm in ((name, ARMS[name]) for name in train.arms):
            if (run := Run(dataset=SOURCE, model=architecture.name, arm=name, seed=seed)) in pending:
                kind = Guided if arm.has_branch else Original if name == ORIGINAL_ARM else Mapped
                problem = kind(workshop, architecture, arm, activations, triplets, shown, labelled)
                stage = TripletStage(
                    problem, start, "head", train.epochs, None, train.learning_rate, activations.micro_batch
                )
                Contest(stage).hold({run: name}, pending)
    workshop.team.wait()
    activations.tidy()
