"""Running a plan: every model, arm and seed, then each one's transfers. Finished runs are not repeated."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import torch

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.datasets.folder import PsychDataset
from experiments.datasets.progress import throttled
from experiments.datasets.sections import fingerprint
from training.engine.comparisons import write_comparisons
from training.engine.config import SOURCE, Plan, check_datasets
from training.engine.device import choose_hardware
from training.engine.events import SHARED_ARM, Activity, Emit, Finished, Planned, Run
from training.engine.grid import all_records, planned_runs, seeds_of
from training.engine.models.backbone import Architecture, choose_crop_size, find_architecture
from training.engine.results import read_record, run_folder, write_results
from training.engine.stage import Stage, Workshop
from training.engine.weights import BACKBONE, load_backbone, save_tensors


def run_sweep(plan: Plan, out: Path, cache: Path, emit: Emit) -> None:
    train = plan.train
    architectures = [find_architecture(name, train.image_size, train.pretrained) for name in train.models]
    hardware = choose_hardware(train.device, train.precision)
    datasets = {SOURCE: PsychDataset(plan.dataset)} | {t.name: PsychDataset(t.dataset) for t in plan.transfer}
    for dataset in datasets.values():
        dataset.verify()
    check_datasets(train, datasets[SOURCE], [datasets[transfer.name] for transfer in plan.transfer])
    _claim_folder(out, plan, datasets)

    runs = planned_runs(plan)
    emit(Planned(runs=runs, device=str(hardware)))
    pending = set()
    for run in runs:
        if record := read_record(out, run):
            emit(Finished(run=run, metrics=record.metrics))
        else:
            pending.add(run)

    simulated = any(dataset.manifest.simulated for dataset in datasets.values())
    progress = throttled(lambda text, done, total: emit(Activity(text=text, done=done, total=total)))
    workshop = Workshop(train, hardware, out, cache, simulated, emit, progress)
    for architecture in architectures:
        if any(run.model == architecture.name for run in pending):
            _run_model(plan, workshop, datasets, architecture, pending)

    records = all_records(plan, out)
    write_results(out / "results.csv", records)
    write_comparisons(out / "comparisons.csv", records)


def _claim_folder(out: Path, plan: Plan, datasets: dict[str, PsychDataset]) -> None:
    """Resuming from another plan's runs would report them as this one's."""
    settings = plan.model_dump(exclude={"dataset": True, "transfer": {"__all__": {"dataset"}}}, exclude_defaults=True)
    identity = fingerprint(settings, [dataset.hash for dataset in datasets.values()])
    marker = out / "plan.sha256"
    if not marker.exists():
        with atomically(marker) as scratch:
            scratch.write_text(identity)
    elif marker.read_text() != identity:
        raise InputError(f"{out}: holds the runs of another plan; choose another folder")


def _source_stage(plan: Plan, workshop: Workshop, dataset: PsychDataset, architecture: Architecture) -> Stage:
    train = plan.train
    workshop.progress(f"Loading {architecture.name}", 0, 1)
    torch.manual_seed(plan.seed)
    backbone = architecture.build(train.pretrained)
    backbone.to(workshop.hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    architecture = replace(architecture, crop_size=choose_crop_size(backbone, architecture, train.crop_size))
    workshop.progress(f"Loading {architecture.name}", 1, 1)
    file = None
    if train.mode == "head" and not train.pretrained:
        file = workshop.out / "models" / SOURCE / architecture.name / BACKBONE
        with atomically(file) as scratch:
            save_tensors(scratch, backbone.state_dict(), simulated=False)
    return Stage(workshop, dataset, architecture, backbone, file, train.mode, train.epochs, train.learning_rate)


def _run_model(
    plan: Plan, workshop: Workshop, datasets: dict[str, PsychDataset], architecture: Architecture, pending: set[Run]
) -> None:
    source = _source_stage(plan, workshop, datasets[SOURCE], architecture)
    for seed in seeds_of(plan):
        runs = [Run(dataset=SOURCE, model=architecture.name, arm=arm, seed=seed) for arm in plan.train.arms]
        start = source.untrained(seed)
        if plan.train.source_epochs and pending.intersection(runs):
            shared = runs[0].model_copy(update={"arm": SHARED_ARM})
            start, _ = source.train(shared, start, "control", plan.train.source_epochs)
        for run in runs:
            if run in pending:
                source.train_and_test(run, start, run.arm)
            for transfer in plan.transfer:
                if (transferred := run.model_copy(update={"dataset": transfer.name})) not in pending:
                    continue
                folder = run_folder(workshop.out, run)
                backbone = deepcopy(source.backbone)
                load_backbone(backbone, folder)
                stage = Stage(
                    workshop,
                    datasets[transfer.name],
                    source.architecture,
                    backbone,
                    folder / BACKBONE,
                    transfer.mode,
                    transfer.epochs,
                    transfer.learning_rate,
                )
                # The arms differ only in the backbone that they bring.
                stage.train_and_test(transferred, stage.untrained(seed), "control")
