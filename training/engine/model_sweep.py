"""One model through the stages: its pretrained weights, source training, the arms, their transfers, and evaluation."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from experiments.datasets.files import atomically
from experiments.datasets.folder import PsychDataset, sha256_of
from training.engine.activations import Activations
from training.engine.alignment import Alignment
from training.engine.config import MAX_BATCH_SIZE, SOURCE
from training.engine.contest import Contest
from training.engine.events import Notice, Run
from training.engine.examiner import Examiner
from training.engine.grid import pretraining_run
from training.engine.memory import MicroBatch
from training.engine.models.architecture import Architecture
from training.engine.models.catalogue import with_crop_size
from training.engine.plan import Plan
from training.engine.problems.classes import Classes, PredictedClasses
from training.engine.problems.ctc import Ctc
from training.engine.problems.next_frame import NextFrame
from training.engine.problems.problem import Problem
from training.engine.results import run_folder
from training.engine.stage import Stage, Start
from training.engine.targets import dataset_target
from training.engine.workshop import Workshop


@dataclass
class ModelSweep:
    plan: Plan
    workshop: Workshop
    datasets: dict[str, PsychDataset]
    architecture: Architecture

    def __post_init__(self) -> None:
        self._pending: Collection[Run] = ()

    def train(self, pending: Collection[Run]) -> None:
        """Some of this model's runs. What has been loaded for them stays, for the next."""
        self._pending = pending
        if self.plan.train.aligns:
            self._alignment.train([run for run in pending if run.dataset == SOURCE])
        else:
            self._fine_tune(pending)
        self.workshop.team.wait()

    def measure(self, examiner: Examiner) -> None:
        examiner.measure_model(self._activations)
        self.workshop.team.wait()

    def tidy(self) -> None:
        """Drop the features that only this model's runs needed."""
        if "_source" in vars(self):
            self._source.stage.tidy()
        if "_activations" in vars(self):
            self._activations.tidy()

    @cached_property
    def _activations(self) -> Activations:
        start = self._pretrained
        is_published = self.plan.train.pretrained and self.architecture.choice.is_published and not start.folder
        return Activations(self.workshop, self.architecture, start.backbone, self._micro_batch(), is_published)

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment(self.plan, self._activations, self._pretrained)

    @cached_property
    def _source(self) -> Contest:
        train, start = self.plan.train, self._pretrained
        problem = self._problem(SOURCE, train.mode)
        stage = Stage(
            problem,
            start,
            train.mode,
            train.epochs,
            train.batch_size,
            train.learning_rate,
            self._micro_batch(),
            train.seeds * len(train.arms),
        )
        return Contest(stage, train.source_epochs, problem.has_decoder and start.is_trained)

    @cached_property
    def _targets(self) -> dict[str, tuple[Problem, MicroBatch]]:
        return {to.name: (self._problem(to.name, to.mode), self._micro_batch()) for to in self.plan.transfer}

    def _fine_tune(self, pending: Collection[Run]) -> None:
        train, source, targets = self.plan.train, self._source, self._targets
        for seed in sorted({run.seed for run in pending}):
            arms = {Run(dataset=SOURCE, model=self.architecture.name, arm=arm, seed=seed): arm for arm in train.arms}
            if any(run in pending for run in arms):
                source.hold(arms, pending)
            for transfer, run in product(self.plan.transfer, arms):
                if (moved := run.model_copy(update={"dataset": transfer.name})) in pending:
                    problem, micro_batch = targets[transfer.name]
                    stage = Stage(
                        problem,
                        self._outcome_of(run),
                        transfer.mode,
                        transfer.epochs,
                        transfer.batch_size or train.batch_size,
                        transfer.learning_rate,
                        micro_batch,
                    )
                    # The arms differ only in the backbone that they bring.
                    Contest(stage).hold({moved: "control"}, pending)
                    stage.tidy()

    @cached_property
    def _pretrained(self) -> Start:
        workshop, train, choice = self.workshop, self.plan.train, self.architecture.choice
        workshop.progress(f"Loading {choice.name}", 0, 1)
        workshop.hardware.seed(self.plan.seed)
        backbone = self.architecture.build(train.pretrained)
        self.architecture = with_crop_size(self.architecture, backbone, train.crop_size)
        workshop.hardware.place(backbone)
        workshop.progress(f"Loading {choice.name}", 1, 1)

        origin = "its published weights" if train.pretrained and choice.is_published else "random weights"
        if choice.checkpoint:
            largest = max(choice.files, key=lambda file: file.stat().st_size)
            origin = f"the checkpoint {choice.checkpoint.name} (SHA-256 {sha256_of(largest)[:16]}…)"
        if choice not in train.models:
            return Start(backbone, train.starts_trained(choice), None, origin)
        if (run := pretraining_run(self.plan, choice)) and train.prednet.frames:
            if run in self._pending:
                problem = NextFrame(workshop, self.architecture, train.prednet.frames)
                start = Start(backbone, bool(choice.checkpoint), None, origin)
                stage = Stage(problem, start, "full", train.prednet.frame_epochs, None, None, self._micro_batch())
                Contest(stage).hold({run: "control"}, self._pending)
            return self._outcome_of(run)

        folder = None
        if train.mode == "head" and (choice.checkpoint or not train.starts_trained(choice)):
            # Nobody could download these weights, so they are stored once for all runs.
            folder = workshop.out / "models" / SOURCE / choice.name / "frozen"
            if workshop.team.leads and not folder.exists():
                with atomically(folder) as scratch:
                    scratch.mkdir()
                    self.architecture.save(backbone, scratch, simulated=False)
        return Start(backbone, train.starts_trained(choice), folder, origin)

    def _outcome_of(self, run: Run) -> Start:
        folder = run_folder(self.workshop.out, run)
        origin = "its arm's backbone" if run.dataset == SOURCE else "its pre-training on frames"
        return Start(self.workshop.hardware.place(self.architecture.load(folder)), True, folder, origin)

    def _problem(self, name: str, mode: str) -> Problem:
        family, parts = self.architecture.choice.family, (self.workshop, self.architecture, self.datasets[name])
        if dataset_target(self.datasets[name]) == "classes":
            return PredictedClasses(*parts) if family == "prednet" and mode != "head" else Classes(*parts)
        if family != "trocr":
            return Ctc(*parts)
        from training.engine.problems.sequence import Sequence  # transformers takes seconds to load

        return Sequence(*parts)

    def _micro_batch(self) -> MicroBatch:
        def tell(size: int) -> None:
            text = f"Memory ran out. Going on with the same batches, in passes of {size}."
            self.workshop.emit(Notice(text=text))

        return MicroBatch(self.plan.train.micro_batch_size or MAX_BATCH_SIZE, tell)
