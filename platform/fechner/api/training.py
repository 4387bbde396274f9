from pathlib import Path
from typing import Any

from django.http import Http404
from ninja import Router
from ninja.pagination import paginate
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.sections import describe
from experiments.projects.access import find
from experiments.projects.models import Role
from fechner.api.schemas import DatasetDetail, DatasetOut, EventOut, Launch, RunOut, SweepDetail, SweepOut
from fechner.dashboard.consumers import EVENTS_PER_MESSAGE
from fechner.dashboard.files import dataset_file, run_file, sweep_file
from fechner.dashboard.launch_form import frozen_datasets
from fechner.dashboard.overview import datasets_of, sweeps_of
from training.engine.config import TrainSection, TransferSettings
from training.engine.evaluations import FILE_KEYS, parse_evaluation
from training.engine.events import Run
from training.runs.erasure import is_offered
from training.runs.finished import FinishedRun, finished_runs
from training.runs.jobs import cancel, requeue
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import queue_sweep
from training.runs.tasks import wake

datasets, sweeps = Router(tags=["Datasets"]), Router(tags=["Sweeps and runs"])
RUN = "/{int:pk}/runs/{dataset}/{model}/{arm}/{int:seed}"


@datasets.get("", response=list[DatasetOut])
@paginate
def list_datasets(request: Any) -> Any:
    return datasets_of(request.auth)


@datasets.get("/{int:pk}", response=DatasetDetail)
def get_dataset(request: Any, pk: int) -> Any:
    return find(request.auth, Dataset, pk)[0]


@datasets.get("/{int:pk}/files/{name}")
def download_dataset(request: Any, pk: int, name: str) -> Any:
    """`zip`, `spreadsheet`, `things`, `psych-omniglot`, `labels.csv` or `unused.csv`."""
    return dataset_file(find(request.auth, Dataset, pk)[0], name, request.auth)


@sweeps.get("", response=list[SweepOut])
@paginate
def list_sweeps(request: Any) -> Any:
    return sweeps_of(request.auth)


@sweeps.post("", response={202: SweepDetail})
def launch_sweep(request: Any, launch: Launch) -> Any:
    """A sweep that was asked for before is returned, and resumed if it had stopped."""
    source, _ = find(request.auth, Dataset, launch.dataset, Role.MEMBER)

    def ready(pk: Any) -> Dataset:
        dataset = frozen_datasets(source).filter(pk=pk).first() if isinstance(pk, int) else None
        if not (dataset and is_offered(dataset)):
            raise InputError(f"dataset {pk!r:.20}: this project has no such dataset that is ready")
        return dataset

    def evaluation(given: dict[str, Any]) -> Any:
        if named := given.keys() & FILE_KEYS - {"dataset"}:
            raise InputError(
                f"evaluate.{named.pop()}: files are uploaded in the dashboard, or named in an experiment file"
            )
        folder: dict[str, Path] = {"dataset": ready(given["dataset"]).tables.folder} if "dataset" in given else {}
        try:
            return parse_evaluation(given | folder)
        except ValueError as error:
            raise InputError(f"evaluate: {describe(error) if isinstance(error, ValidationError) else error}") from None

    seed, train = ready(source.pk).tables.manifest.seed, TrainSection.model_validate(launch.train)
    transfers = [(TransferSettings(**to.model_dump(exclude={"dataset"})), ready(to.dataset)) for to in launch.transfer]
    labelled = None if launch.labelled is None else ready(launch.labelled)
    name = ", ".join([source.name, *map(str, train.models[:1])])[:120]
    sweep = queue_sweep(name, source, seed, train, transfers, labelled, list(map(evaluation, launch.evaluate)))
    wake(Sweep)
    return sweep


@sweeps.get("/{int:pk}", response=SweepDetail)
def get_sweep(request: Any, pk: int) -> Any:
    return find(request.auth, Sweep, pk)[0]


@sweeps.post("/{int:pk}/cancel", response=SweepDetail)
def cancel_sweep(request: Any, pk: int) -> Any:
    cancel(find(request.auth, Sweep, pk, Role.MEMBER)[0])
    return Sweep.objects.get(pk=pk)


@sweeps.post("/{int:pk}/resume", response=SweepDetail)
def resume_sweep(request: Any, pk: int) -> Any:
    requeue(sweep := find(request.auth, Sweep, pk, Role.MEMBER)[0])
    wake(Sweep)
    return sweep


@sweeps.get("/{int:pk}/events", response=list[EventOut])
def list_events(request: Any, pk: int, after: int = 0) -> Any:
    """What the trainer reported after the event with that id, up to 2,000 at a time."""
    return find(request.auth, Sweep, pk)[0].events.filter(pk__gt=after).order_by("pk")[:EVENTS_PER_MESSAGE]


@sweeps.get("/{int:pk}/files/{name}")
def download_results(request: Any, pk: int, name: str) -> Any:
    """`report.html`, `results.csv`, `comparisons.csv`, `ceilings.csv` or `engine.log`."""
    return sweep_file(find(request.auth, Sweep, pk)[0], name)


@sweeps.get("/{int:pk}/runs", response=list[RunOut])
@paginate
def list_runs(request: Any, pk: int) -> Any:
    """Those that have finished."""
    return finished_runs(find(request.auth, Sweep, pk)[0])


def _finished(request: Any, pk: int, **run: Any) -> FinishedRun:
    if not (finished := FinishedRun.find(find(request.auth, Sweep, pk)[0], Run(**run))):
        raise Http404
    return finished


@sweeps.get(RUN, response=dict[str, Any])
def get_run(request: Any, pk: int, dataset: str, model: str, arm: str, seed: int) -> Any:
    """Its `run.json`."""
    return _finished(request, pk, dataset=dataset, model=model, arm=arm, seed=seed).record.model_dump()


@sweeps.get(RUN + "/files/{name}")
def download_run(request: Any, pk: int, dataset: str, model: str, arm: str, seed: int, name: str) -> Any:
    """`weights.zip` or `brainscore.zip`."""
    return run_file(_finished(request, pk, dataset=dataset, model=model, arm=arm, seed=seed), name)
