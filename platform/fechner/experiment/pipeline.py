"""Running an experiment. Every input is checked before anything is stored, collected or trained."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from experiments.datasets.card import summary
from experiments.datasets.errors import InputError
from experiments.datasets.folder import SIMULATED_WARNING
from experiments.datasets.progress import Progress, throttled
from experiments.datasets.records import Stimulus, TrialTable
from experiments.datasets.responses import read_responses
from experiments.datasets.sections import read_file
from experiments.datasets.stimuli import read_stimuli
from experiments.studies.opening import Draft, draft_study, open_study
from fechner.experiment.collection import collect, rehearse
from fechner.experiment.outputs import check_out_folder, write_dataset, write_sweep
from fechner.experiment.schema import Experiment
from fechner.first_start import migrate
from training.engine.config import check_classifiable
from training.engine.events import EVENT
from training.engine.progress_bars import ProgressBars
from training.runs.exports import freeze_files, queue_export
from training.runs.foreground import see_through
from training.runs.models import Sweep
from training.runs.sweeps import check_models, queue_sweep


@dataclass(frozen=True)
class Inputs:
    source: Draft | tuple[list[Stimulus], TrialTable]
    targets: list[list[Stimulus]]


def run_experiment(file: Path, out: Path | None, simulate: int | None, bars: ProgressBars) -> None:
    experiment = read_file(file, Experiment)
    if simulate and not experiment.study:
        raise InputError(f"--simulate needs a [study], but {file} imports [responses]")
    out = out or Path("results") / (f"{experiment.name}-simulated" if simulate else experiment.name)
    check_out_folder(out)
    name, seed, progress = experiment.name, experiment.seed, throttled(bars.show)
    inputs = _read_inputs(experiment, progress)

    migrate()
    with ExitStack() as servers:
        if isinstance(inputs.source, Draft):
            study = open_study(name, inputs.source, simulated_people=simulate)
            if simulate:
                rehearse(study, simulate, bars)
            else:
                collect(study, servers, bars)
            dataset = queue_export(study)
            bars.show(f"Freezing {dataset}", 0, 1)
            see_through(dataset)
            bars.show(f"Freezing {dataset}", 1, 1)
        else:
            dataset = freeze_files(name, *inputs.source, seed=seed, progress=progress)
        bars.say(summary(dataset.frozen.manifest))
        write_dataset(out, dataset.frozen)

        if experiment.train:
            transfers = [
                (section, freeze_files(section.name, stimuli, TrialTable(), seed=seed, progress=progress))
                for section, stimuli in zip(experiment.transfer, inputs.targets, strict=True)
            ]
            sweep = queue_sweep(name, dataset, seed, experiment.train, transfers)
            _train(sweep, bars)
            write_sweep(out, sweep)
    if simulate:
        bars.say(SIMULATED_WARNING)
    bars.say(f"Results are in {out}" + (f". Start with {out / 'report.html'}" if experiment.train else ""))


def _read_inputs(experiment: Experiment, progress: Progress) -> Inputs:
    section, seed = experiment.stimuli, experiment.seed
    with ThreadPoolExecutor(1) as background:
        models_checked = background.submit(check_models, experiment.train) if experiment.train else None
        shown = read_stimuli(section, settings.IMAGE_STORE, progress)
        source: Draft | tuple[list[Stimulus], TrialTable]
        if experiment.study:
            source = draft_study(experiment.study, section, shown, seed)
            stimuli = source.stimuli
        else:
            assert experiment.responses
            stimuli, table = read_responses(experiment.responses, shown)
            stimuli = section.split(stimuli, seed)
            source = stimuli, table

        targets = []
        for transfer in experiment.transfer:
            targets.append(transfer.split(read_stimuli(transfer, settings.IMAGE_STORE, progress).stimuli, seed))
            check_classifiable(str(transfer.images), targets[-1])
        if models_checked:
            models_checked.result()
            check_classifiable(str(section.images), stimuli)
    return Inputs(source, targets)


def _train(sweep: Sweep, bars: ProgressBars) -> None:
    if sweep.status == Sweep.Status.DONE:
        bars.say("This training has been done before; its results are reused.")
        return
    if sweep.status == Sweep.Status.RUNNING:
        bars.say("Another process has this training. If that one has died, it resumes here within 30 s.")
    cursor = 0

    def show_news() -> None:
        nonlocal cursor
        for pk, data in sweep.events.filter(pk__gt=cursor).order_by("pk").values_list("pk", "data"):
            bars.show_event(EVENT.validate_python(data))
            cursor = pk

    see_through(sweep, show_news)
