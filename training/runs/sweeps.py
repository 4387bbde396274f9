"""Asking for a sweep."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.datasets.folder import PsychDataset, sha256_of
from experiments.datasets.sections import describe, fingerprint
from experiments.hosting import storage
from training.engine.agenda import agenda_of
from training.engine.checks import check_plan
from training.engine.config import TrainSection, TransferSettings
from training.engine.evaluations import FILE_KEYS
from training.engine.evaluations.base import Evaluation
from training.engine.model_choice import ModelChoice
from training.engine.plan import Plan, identity
from training.engine.results import CEILINGS
from training.runs.jobs import requeue
from training.runs.models import Dataset, Sweep
from training.runs.stored import dataset_tables, whole_dataset

# -P: a user's own `training` or `experiments` folder must not shadow ours.
PYTHON = [sys.executable, "-P"]
REPORT = "report.html"
SWEEP_TABLES = ("results.csv", "comparisons.csv", CEILINGS, REPORT)
PAPER = "paper"
LOG = "engine.log"
ATTACHMENTS = "attachments"
NO_TRAINING = TrainSection(models=[], seeds=1)


def ask_engine(module: str, *arguments: str | Path, given: str = "") -> None:
    """Run a part of the engine that prints any problem. Takes a few seconds, since it loads torch."""
    if not find_spec("torch"):
        raise InputError("This needs torch, which this host lacks. Use the command line where a worker trains.")
    command = [*PYTHON, "-m", "training.engine.errand", module, *arguments]
    asked = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    if asked.returncode:
        problem = (
            asked.stdout.strip() or "the training engine does not start: " + asked.stderr.strip().rpartition("\n")[2]
        )
        raise InputError(problem)


def check_models(train: TrainSection, others: Sequence[ModelChoice] = (), *, reads_text: bool) -> None:
    given = [train.model_dump(mode="json"), [model.model_dump(mode="json") for model in others]]
    ask_engine("preflight", *["--text"] * reads_text, given=json.dumps(given))


def export_brainscore(run: Path, out: Path) -> None:
    ask_engine("brainscore", run.resolve(), out.resolve())


def queue_sweep(
    name: str,
    dataset: Dataset,
    seed: int,
    train: TrainSection,
    transfers: Sequence[tuple[TransferSettings, Dataset]] = (),
    labelled: Dataset | None = None,
    evaluations: Sequence[Evaluation] = (),
) -> Sweep:
    """A sweep that was asked for before is not repeated: it is returned, and resumed if it had stopped."""
    keys = set(TransferSettings.model_fields)
    given = {
        "dataset": dataset.hash,
        "seed": seed,
        "train": train,
        "labelled": labelled and labelled.hash,
        "transfer": [how.model_dump(include=keys) | {"dataset": to.hash} for how, to in transfers],
        "evaluate": list(evaluations),
    }
    return _queue(name, dataset, given)


def queue_with_evaluation(sweep: Sweep, evaluation: Evaluation) -> Sweep:
    """Another sweep, which takes over this one's runs and measurements."""
    return _queue(sweep.name, sweep.dataset, sweep.plan | {"evaluate": [*sweep.plan.get("evaluate", []), evaluation]})


def _queue(name: str, dataset: Dataset, given: dict[str, Any]) -> Sweep:
    plan = _validated(given, dataset_tables)
    check_plan(plan)
    same: dict[str, Any] = {
        "fingerprint": fingerprint(training_identity(plan), plan.train.seeds),
        "evaluations": evaluations_identity(plan),
    }
    same["project"] = dataset.project
    if sweep := Sweep.objects.filter(**same).first():
        requeue(sweep)
        return sweep
    stored = given | {"train": plan.train.model_dump(mode="json"), "evaluate": list(map(_stored, plan.evaluate))}
    with transaction.atomic():
        sweep = Sweep.objects.create(name=name, dataset=dataset, plan=stored, simulated=plan.simulated, **same)
        sweep.targets.set(Dataset.objects.filter(project=dataset.project, hash__in=[d.hash for d in plan.datasets[1:]]))
    return sweep


def _stored(evaluation: Evaluation) -> dict[str, Any]:
    """With copies of its files, which the user may then move or change."""
    stored = evaluation.model_dump(mode="json")
    stored["dataset"] = evaluation.dataset and evaluation.dataset.name
    for key, file in evaluation.attachments.items():
        stored[key] = f"{ATTACHMENTS}/{sha256_of(file)}/{file.name}"
        if not (settings.DATASETS / stored[key]).exists():
            with atomically(settings.DATASETS / stored[key]) as scratch:
                shutil.copyfile(file, scratch)
        storage.put_new((settings.DATASETS / stored[key]).parent)
    return stored


def _validated(given: dict[str, Any], dataset_at: Callable[[str], PsychDataset]) -> Plan:
    """`given` names datasets by their hash."""

    def located(section: Any) -> Any:
        if isinstance(section, Evaluation):
            return section
        storage.fetch_all(settings.DATASETS / section[key] for key in FILE_KEYS if _is_attachment(section.get(key)))
        return section | {key: dataset_at(section[key]).folder for key in ("dataset", "labelled") if section.get(key)}

    lists = {key: list(map(located, given.get(key, ()))) for key in ("transfer", "evaluate")}
    try:
        return Plan.model_validate(located(given) | lists, context={"folder": settings.DATASETS})
    except ValidationError as error:
        raise InputError(describe(error)) from None


def _is_attachment(name: object) -> bool:
    return isinstance(name, str) and name.startswith(f"{ATTACHMENTS}/")


def plan_of(sweep: Sweep) -> Plan:
    """With all that it reads on this host."""
    return _validated(sweep.plan, whole_dataset)


def local_files_of(sweep: Sweep) -> list[Path]:
    """Checkpoints and frames, which an experiment file named by their path."""
    train = sweep.plan.get("train", {})
    models = [model for section in (train, *sweep.plan.get("evaluate", ())) for model in section.get("models", ())]
    paths = [train.get("prednet", {}).get("frames"), *(m.get("checkpoint") for m in models if isinstance(m, dict))]
    return [Path(path) for path in paths if path]


def training_identity(plan: Plan) -> str:
    return identity(plan.seed, plan.train, plan.transfer, [dataset.hash for dataset in plan.training_data])


def evaluations_identity(plan: Plan) -> str:
    return fingerprint([(item.evaluation.name, item.identity) for item in agenda_of(plan)]) if plan.evaluate else ""
