"""Asking for a sweep."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.datasets.folder import sha256_of
from experiments.datasets.sections import describe, fingerprint
from training.engine.agenda import EVALUATIONS, agenda_of
from training.engine.checks import check_plan
from training.engine.config import TrainSection, TransferSettings
from training.engine.evaluations.base import Evaluation
from training.engine.model_choice import ModelChoice
from training.engine.plan import Plan, identity
from training.engine.results import CEILINGS, RECORD
from training.runs.jobs import requeue
from training.runs.models import Dataset, Sweep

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
    command = [*PYTHON, "-m", f"training.engine.{module}", *arguments]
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
    plan = _validated(given)
    check_plan(plan)
    same: dict[str, Any] = {
        "fingerprint": fingerprint(_identity(plan), plan.train.seeds),
        "evaluations": _evaluations(plan),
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
    return stored


def _validated(given: dict[str, Any]) -> Plan:
    try:
        return Plan.model_validate(given, context={"folder": settings.DATASETS})
    except ValidationError as error:
        raise InputError(describe(error)) from None


def plan_of(sweep: Sweep) -> Plan:
    return _validated(sweep.plan)


def _identity(plan: Plan) -> str:
    return identity(plan.seed, plan.train, plan.transfer, [dataset.hash for dataset in plan.training_data])


def _evaluations(plan: Plan) -> str:
    return fingerprint([(item.evaluation.name, item.identity) for item in agenda_of(plan)]) if plan.evaluate else ""


def take_over_runs(sweep: Sweep, plan: Plan) -> None:
    """From a sweep with the same training, which had fewer seeds or other evaluations."""
    shared = _identity(plan)
    if (fingerprint(shared, plan.train.seeds), _evaluations(plan)) != (sweep.fingerprint, sweep.evaluations):
        raise InputError(
            "A checkpoint, or Fechner's way of training, has changed since this was launched. Launch it anew."
        )
    alike = Sweep.objects.filter(fingerprint__in=[fingerprint(shared, seeds + 1) for seeds in range(plan.train.seeds)])
    earlier = [
        other.folder
        for other in alike.filter(project=sweep.project).exclude(pk=sweep.pk).order_by("-pk")
        if other.is_over
    ]
    furthest = max(earlier, key=lambda folder: len(list(folder.glob(f"models/*/*/*/seed-*/{RECORD}"))), default=None)
    if not furthest or (sweep.folder / "models").exists():
        return
    # Measurements go second, so that they never outlive the runs that they belong to.
    for part in ("models", *(f"{EVALUATIONS}/{item.folder_name}" for item in agenda_of(plan))):
        if (furthest / part).exists():
            with atomically(sweep.folder / part) as scratch:
                shutil.copytree(furthest / part, scratch, ignore=shutil.ignore_patterns(".partial-*"))
