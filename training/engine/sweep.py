"""Running a plan through the paper's stages: pretrained weights, source training, the arms, and their transfers.

Finished runs are not repeated.
"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, remove
from experiments.datasets.folder import PsychDataset, sha256_of
from experiments.datasets.progress import throttled
from training.engine.comparisons import write_comparisons
from training.engine.config import MAX_BATCH_SIZE, SOURCE, Plan, identity
from training.engine.contest import Contest
from training.engine.device import choose_hardware
from training.engine.events import Activity, Emit, Finished, Notice, Planned, Run
from training.engine.grid import all_records, planned_runs, pretraining_run, seeds_of
from training.engine.memory import MicroBatch, is_out_of_memory
from training.engine.models.architecture import Architecture
from training.engine.models.catalogue import find_architecture, with_crop_size
from training.engine.problems.classes import Classes, PredictedClasses
from training.engine.problems.ctc import Ctc
from training.engine.problems.next_frame import NextFrame
from training.engine.problems.problem import Problem
from training.engine.results import read_record, run_folder, write_results
from training.engine.stage import Stage, Start
from training.engine.targets import check_datasets, dataset_target
from training.engine.team import Team, team_of
from training.engine.workshop import Workshop


def run_sweep(plan: Plan, out: Path, cache: Path, emit: Emit) -> None:
    train = plan.train
    hardware = choose_hardware(train.device, train.precision, train.processes)
    datasets = {SOURCE: PsychDataset(plan.dataset)} | {t.name: PsychDataset(t.dataset) for t in plan.transfer}
    for dataset in datasets.values():
        dataset.verify()
    check_datasets(train, datasets[SOURCE], [datasets[transfer.name] for transfer in plan.transfer])
    reads_text = "text" in map(dataset_target, datasets.values())
    architectures = [find_architecture(choice, train, reads_text) for choice in train.models]

    with team_of(hardware) as team:
        tell = emit if team.leads else lambda event: None
        _claim_folder(out, identity(plan.seed, train, plan.transfer, [data.hash for data in datasets.values()]), team)
        runs = planned_runs(plan)
        tell(Planned(runs=runs, device=str(hardware) + f", {team.size} processes" * (team.size > 1)))
        pending = set()
        for run in runs:
            if record := read_record(out, run):
                tell(Finished(run=run, metrics=record.metrics))
            else:
                pending.add(run)
        team.wait()

        simulated = any(dataset.manifest.simulated for dataset in datasets.values())
        progress = throttled(lambda text, done, total: tell(Activity(text=text, done=done, total=total)))
        workshop = Workshop(train, plan.seed, hardware, team, out, cache, simulated, tell, progress)
        for architecture in architectures:
            try:
                if any(run.model == architecture.name for run in pending):
                    _ModelSweep(plan, workshop, datasets, architecture, pending).run()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                raise InputError(
                    f"{architecture.name}: memory ran out; choose a smaller model, the mode 'lora' or 'head', "
                    "or a micro_batch_size"
                ) from error

    if team.leads:
        records = all_records(plan, out)
        write_results(out / "results.csv", records)
        write_comparisons(out / "comparisons.csv", records)
        remove(workshop.unfinished)


def _claim_folder(out: Path, plan_identity: str, team: Team) -> None:
    """Resuming from another plan's runs would report them as this one's."""
    marker = out / "plan.sha256"
    if team.leads and not marker.exists():
        with atomically(marker) as scratch:
            scratch.write_text(plan_identity)
    team.wait()
    if not marker.exists():
        raise InputError(f"{out}: all hosts must share this folder")
    if marker.read_text() != plan_identity:
        raise InputError(f"{out}: holds the runs of another plan or version, which cannot be mixed with this one's")


@dataclass
class _ModelSweep:
    plan: Plan
    workshop: Workshop
    datasets: dict[str, PsychDataset]
    architecture: Architecture
    pending: set[Run]

    def run(self) -> None:
        train = self.plan.train
        start = self._pretrained()
        problems = {SOURCE: self._problem(SOURCE, train.mode)}
        problems |= {transfer.name: self._problem(transfer.name, transfer.mode) for transfer in self.plan.transfer}
        micro_batches = {name: self._micro_batch() for name in problems}
        source = Stage(
            problems[SOURCE],
            start,
            train.mode,
            train.epochs,
            train.batch_size,
            train.learning_rate,
            micro_batches[SOURCE],
            train.seeds * len(train.arms),
        )
        contest = Contest(source, train.source_epochs, problems[SOURCE].has_decoder and start.is_trained)
        for seed in seeds_of(self.plan):
            arms = {Run(dataset=SOURCE, model=self.architecture.name, arm=arm, seed=seed): arm for arm in train.arms}
            if self.pending.intersection(arms):
                contest.hold(arms, self.pending)
            for transfer, run in product(self.plan.transfer, arms):
                if (moved := run.model_copy(update={"dataset": transfer.name})) in self.pending:
                    stage = Stage(
                        problems[transfer.name],
                        self._outcome_of(run),
                        transfer.mode,
                        transfer.epochs,
                        transfer.batch_size or train.batch_size,
                        transfer.learning_rate,
                        micro_batches[transfer.name],
                    )
                    # The arms differ only in the backbone that they bring.
                    Contest(stage).hold({moved: "control"}, self.pending)
                    stage.tidy()
        source.tidy()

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
        if (run := pretraining_run(self.plan, choice)) and train.prednet.frames:
            if run in self.pending:
                problem = NextFrame(workshop, self.architecture, train.prednet.frames)
                start = Start(backbone, bool(choice.checkpoint), None, origin)
                stage = Stage(problem, start, "full", train.prednet.frame_epochs, None, None, self._micro_batch())
                Contest(stage).hold({run: "control"}, self.pending)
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
