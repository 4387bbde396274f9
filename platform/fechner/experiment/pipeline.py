"""Running an experiment. Every input is checked before anything is stored, collected or trained."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from rich.table import Table
from rich.text import Text

from experiments.datasets.errors import InputError
from experiments.datasets.folder import SIMULATED_WARNING, PsychDataset
from experiments.datasets.freeze import Edition, adopt
from experiments.datasets.importing.recipe import Imported
from experiments.datasets.progress import Progress, throttled
from experiments.datasets.publishing.card import summary
from experiments.datasets.stimuli import read_stimuli
from experiments.studies.opening import Draft, draft_study, open_study
from fechner.experiment.collection import collect, rehearse
from fechner.experiment.outputs import check_out_folder, holds_training, write_outputs
from fechner.experiment.schema import Experiment
from fechner.first_start import migrate
from training.engine.events import EVENT
from training.engine.progress_bars import ProgressBars
from training.engine.targets import check_arms, check_stimuli
from training.runs.counterparts import counterparts_of
from training.runs.erasure import carry_out_erasures
from training.runs.exports import freeze_files, queue_export, register
from training.runs.foreground import see_through
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import check_models, queue_sweep


@dataclass(frozen=True)
class Inputs:
    source: Draft | Imported | PsychDataset
    targets: list[Imported]


def run_experiment(experiment: Experiment, out: Path | None, simulate: int | None, bars: ProgressBars) -> None:
    if simulate and not experiment.study:
        raise InputError("--simulate needs a [study], but this file imports its answers")
    out = out or Path("results") / (f"{experiment.name}-simulated" if simulate else experiment.name)
    check_out_folder(out, experiment.train.local_files() if experiment.train else [])
    progress = throttled(bars.show)
    inputs = _read_inputs(experiment, progress)

    migrate()
    with ExitStack() as servers:
        if isinstance(source := inputs.source, Draft):
            dataset = _collect_and_export(experiment, source, simulate, servers, bars)
        elif isinstance(source, PsychDataset):
            dataset = register(source)
        else:
            for mapping in source.mappings:
                bars.say(mapping)
            dataset = freeze_files(experiment.edition, source, progress)
        bars.say(summary(dataset.frozen.manifest))
        unused_rows = source.unused.runs if isinstance(source, Imported) else []
        if not (experiment.train and holds_training(out)):  # an earlier report stays until there is a new one
            write_outputs(out, dataset.frozen, unused_rows)

        if experiment.train:
            transfers = [
                (section, freeze_files(Edition(section.name, experiment.seed), target, progress))
                for section, target in zip(experiment.transfer, inputs.targets, strict=True)
            ]
            sweep = queue_sweep(experiment.name, dataset, experiment.seed, experiment.train, transfers)
            _train(sweep, bars)
            write_outputs(out, dataset.frozen, unused_rows, sweep)
    if dataset.simulated:
        bars.say(SIMULATED_WARNING)
    bars.say(f"Results are in {out}" + (f". Start with {out / 'report.html'}" if experiment.train else ""))


def show_preview(experiment: Experiment, bars: ProgressBars) -> None:
    if not experiment.responses:
        raise InputError("--preview shows how [responses] would be read, and there is no such section")
    preview = experiment.preview()
    if preview.problem:
        raise InputError(preview.problem)
    bars.say(preview.source.describe())
    table = Table(*preview.source.columns)
    for row in preview.rows:
        table.add_row(*map(Text, row))
    bars.console.print(table)


def _read_inputs(experiment: Experiment, progress: Progress) -> Inputs:
    section, seed, store = experiment.stimuli, experiment.seed, settings.IMAGE_STORE
    train = experiment.train
    expects_text = bool(experiment.study and experiment.study.task == "transcription")
    with ThreadPoolExecutor(1) as background:
        models_checked = background.submit(check_models, train, reads_text=expects_text) if train else None
        source: Draft | Imported | PsychDataset
        if experiment.dataset:
            source = adopt(experiment.dataset, settings.DATASETS)
        elif experiment.study and section:
            shown = read_stimuli(section, store, progress)
            source = draft_study(experiment.study, section, shown, seed)
        else:
            source = experiment.read(store, progress)

        targets = [
            Imported(transfer.split(read_stimuli(transfer, store, progress).stimuli, seed))
            for transfer in experiment.transfer
        ]
        if train and models_checked:
            models_checked.result()
            name, task = str(section.images) if section else experiment.name, _task_of(source)
            learnt = [check_stimuli(name, source.stimuli, task)]
            check_arms(name, train, learnt[0], task)
            for transfer, target in zip(experiment.transfer, targets, strict=True):
                learnt.append(check_stimuli(str(transfer.images), target.stimuli, ""))
            # With imported answers the engine's own check comes soon enough. A study must not be paid for first.
            if "text" in learnt and experiment.study and not expects_text:
                check_models(train, reads_text=True)

    if experiment.counterparts:  # last, since it takes minutes
        generated = counterparts_of(source.stimuli, experiment.counterparts, seed, progress)
        if isinstance(source, Imported):
            source.stimuli.extend(generated)
        elif experiment.study and section:
            source = draft_study(experiment.study, section, shown, seed, generated)
    return Inputs(source, targets)


def _task_of(source: Draft | Imported | PsychDataset) -> str:
    if isinstance(source, Draft):
        return source.task.task
    return source.table.task if isinstance(source, Imported) else source.manifest.task


def _collect_and_export(
    experiment: Experiment, draft: Draft, simulate: int | None, servers: ExitStack, bars: ProgressBars
) -> Dataset:
    study = open_study(experiment.name, draft, simulated_people=simulate, publication=experiment.publication)
    if simulate:
        rehearse(study, simulate, bars)
    else:
        collect(study, servers, bars)
    carry_out_erasures()
    dataset = queue_export(study)
    see_through(dataset, lambda: bars.show(f"Freezing {dataset}", *dataset.steps))
    bars.show(f"Freezing {dataset}", 1, 1)
    return dataset


def _train(sweep: Sweep, bars: ProgressBars) -> None:
    if sweep.status == Sweep.Status.DONE:
        bars.say("This training has been done before; its results are reused.")
        return
    if sweep.status == Sweep.Status.RUNNING:
        bars.say("Another process has this training. If that one has died, it resumes here within 30 s.")
    # Each attempt begins by telling all that matters, so older events are passed over.
    earlier = sweep.events.order_by("pk").values_list("pk", flat=True)
    following = sweep.status == Sweep.Status.RUNNING
    cursor = (earlier.filter(data__type="planned").last() or 1) - 1 if following else earlier.last() or 0

    def show_news() -> None:
        nonlocal cursor
        for pk, data in sweep.events.filter(pk__gt=cursor).order_by("pk").values_list("pk", "data"):
            bars.show_event(EVENT.validate_python(data))
            cursor = pk

    see_through(sweep, show_news)
