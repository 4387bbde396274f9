"""Running an experiment, from its inputs to its folder of results."""

from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from rich.table import Table
from rich.text import Text

from experiments.datasets.errors import InputError
from experiments.datasets.folder import SIMULATED_WARNING, Manifest, PsychDataset
from experiments.datasets.freeze import Edition
from experiments.datasets.importing.recipe import Imported
from experiments.datasets.progress import Progress, throttled
from experiments.datasets.publishing.card import summary
from experiments.projects.members import project_named
from experiments.projects.models import Project
from experiments.studies.models import Steering
from experiments.studies.opening import Draft, open_study
from fechner.experiment.collection import collect, rehearse
from fechner.experiment.inputs import Inputs, read_inputs
from fechner.experiment.outputs import check_out_folder, holds_training, write_outputs
from fechner.experiment.schema import Experiment
from fechner.operations.installation import open_installation
from training.engine.evaluations.base import WHICH_IMAGES
from training.engine.events import EVENT
from training.engine.progress_bars import ProgressBars
from training.runs.erasure import carry_out_erasures
from training.runs.exports import freeze_files, queue_export, register
from training.runs.foreground import see_through
from training.runs.models import Dataset, Sweep
from training.runs.starting_features import give_features
from training.runs.stored import fetch_runs, stored_runs
from training.runs.sweeps import queue_sweep


def run_experiment(
    experiment: Experiment, out: Path | None, simulate: int | None, bars: ProgressBars, project_name: str | None = None
) -> None:
    if simulate and not experiment.study:
        raise InputError("--simulate needs a [study], and this file has none")
    out = out or Path("results") / (f"{experiment.name}-simulated" if simulate else experiment.name)
    check_out_folder(out, experiment.local_files)
    progress = throttled(bars.show)
    inputs = read_inputs(experiment, progress)
    has_sweep = bool(inputs.train.models or inputs.evaluations)

    open_installation()
    project = project_named(project_name)
    with ExitStack() as servers:
        if isinstance(source := inputs.source, Draft):
            dataset = _collect_and_export(project, experiment, source, simulate, servers, bars)
        elif source:
            for mapping in source.mappings if isinstance(source, Imported) else ():
                bars.say(mapping)
            dataset = _frozen(project, experiment.edition, source, progress)
        else:
            first, its_data = inputs.evaluations[0]
            assert its_data
            dataset = _frozen(project, Edition(first.name, experiment.seed), its_data, progress)
        bars.say(summary(dataset.frozen.manifest))
        if isinstance(source, Imported) and _looks_swapped(dataset.frozen.manifest):
            bars.say("Check the translation of answers: that accuracy is far below chance, as if two were swapped.")
        unused_rows = source.unused.runs if isinstance(source, Imported) else []
        if not (has_sweep and holds_training(out)):  # an earlier report stays until there is a new one
            write_outputs(out, dataset.frozen, unused_rows)

        sweep = _queue(experiment, inputs, dataset, progress) if has_sweep else None
        if sweep:
            _train(sweep, bars)
            fetch_runs(stored_runs(sweep.folder), with_weights=True)
            write_outputs(out, dataset.frozen, unused_rows, sweep)
    if (sweep or dataset).simulated:
        bars.say(SIMULATED_WARNING)
    bars.say(f"Results are in {out}" + (f". Start with {out / 'report.html'}" if sweep else ""))


def _looks_swapped(manifest: Manifest) -> bool:
    accuracy = manifest.statistics.accuracy
    return manifest.task == "2afc" and accuracy is not None and accuracy < 1 / 3


def _frozen(project: Project, edition: Edition, data: Imported | PsychDataset, progress: Progress) -> Dataset:
    return register(project, data) if isinstance(data, PsychDataset) else freeze_files(project, edition, data, progress)


def _queue(experiment: Experiment, inputs: Inputs, dataset: Dataset, progress: Progress) -> Sweep:
    done: dict[tuple[str, int], Dataset] = {}

    def frozen(name: str, data: Imported | PsychDataset) -> Dataset:
        if (key := (name, id(data))) not in done:
            done[key] = _frozen(dataset.project, Edition(name, experiment.seed), data, progress)
        return done[key]

    transfers = [(how, frozen(how.name, to)) for how, to in zip(experiment.transfer, inputs.targets, strict=True)]
    labelled = frozen("labelled", inputs.labelled) if inputs.labelled else None
    evaluations = [
        evaluation.model_copy(
            update=dict.fromkeys(WHICH_IMAGES) | {"dataset": data and frozen(evaluation.name, data).frozen.folder}
        )
        for evaluation, data in inputs.evaluations
    ]
    return queue_sweep(experiment.name, dataset, experiment.seed, inputs.train, transfers, labelled, evaluations)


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


def _collect_and_export(
    project: Project, experiment: Experiment, draft: Draft, simulate: int | None, servers: ExitStack, bars: ProgressBars
) -> Dataset:
    study = open_study(
        experiment.name, draft, simulated_people=simulate, publication=experiment.publication, project=project
    )
    give_features(study)
    for problem in (
        Steering.objects.filter(study=study).exclude(features_error="").values_list("features_error", flat=True)
    ):
        bars.say(f"Note: the study goes on without the features of {study.task.features_from}: {problem}")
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
        wait = f"{settings.LOST_AFTER_S:g} s"
        bars.say(f"Another process has this training. If that one has died, it resumes here within {wait}.")
    # Each attempt begins by telling all that matters but the finished runs, so other older events are passed over.
    earlier = sweep.events.order_by("pk").values_list("pk", flat=True)
    following = sweep.status == Sweep.Status.RUNNING
    cursor = (earlier.filter(data__type="planned").last() or 1) - 1 if following else earlier.last() or 0
    finished = list(sweep.events.filter(pk__lte=cursor, data__type="finished").values_list("data", flat=True))

    def show_news() -> None:
        nonlocal cursor
        for pk, data in sweep.events.filter(pk__gt=cursor).order_by("pk").values_list("pk", "data"):
            bars.show_event(EVENT.validate_python(data))
            while finished and data["type"] == "planned":
                bars.show_event(EVENT.validate_python(finished.pop(0)))
            cursor = pk

    see_through(sweep, show_news)
