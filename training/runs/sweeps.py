"""Asking for a sweep."""

import shutil
import subprocess
import sys
from collections.abc import Sequence

from django.conf import settings
from django.db import transaction

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.datasets.sections import fingerprint
from training.engine.config import Plan, TrainSection, TransferSettings, identity
from training.engine.targets import check_datasets
from training.runs.jobs import requeue
from training.runs.models import Dataset, Sweep

# -P: a user's own `training` or `experiments` folder must not shadow ours.
PYTHON = [sys.executable, "-P"]
REPORT = "report.html"
PAPER = "paper"


def check_models(train: TrainSection, *, reads_text: bool) -> None:
    """Ask the engine whether it knows these models. Takes a few seconds, since it loads torch."""
    command = [*PYTHON, "-m", "training.engine.preflight", *["--text"] * reads_text]
    asked = subprocess.run(command, input=train.model_dump_json(), capture_output=True, text=True, check=False)
    if asked.returncode:
        problem = (
            asked.stdout.strip() or "the training engine does not start: " + asked.stderr.strip().rpartition("\n")[2]
        )
        raise InputError(problem)


def queue_sweep(
    name: str,
    dataset: Dataset,
    seed: int,
    train: TrainSection,
    transfers: Sequence[tuple[TransferSettings, Dataset]] = (),
) -> Sweep:
    """A sweep that was asked for before is not repeated: it is returned, and resumed if it had stopped."""
    targets = [target for _, target in transfers]
    check_datasets(train, dataset.frozen, [target.frozen for target in targets])
    hashes = [source.hash for source in [dataset, *targets]]
    same = fingerprint(identity(seed, train, [how for how, _ in transfers], hashes), train.seeds)
    if sweep := Sweep.objects.filter(fingerprint=same).first():
        requeue(sweep)
        return sweep
    keys = set(TransferSettings.model_fields)
    plan = {
        "dataset": dataset.hash,
        "seed": seed,
        "train": train.model_dump(mode="json"),
        "transfer": [how.model_dump(include=keys) | {"dataset": to.hash} for how, to in transfers],
    }
    simulated = any(source.simulated for source in [dataset, *targets])
    with transaction.atomic():
        sweep = Sweep.objects.create(name=name, dataset=dataset, fingerprint=same, plan=plan, simulated=simulated)
        sweep.targets.set(targets)
    return sweep


def plan_of(sweep: Sweep) -> Plan:
    return Plan.model_validate(sweep.plan, context={"folder": settings.DATASETS})


def take_over_runs(sweep: Sweep, plan: Plan) -> None:
    """From a finished sweep that had fewer seeds, since more seeds are the usual answer to too little evidence."""
    hashes = [sweep.plan["dataset"], *(transfer["dataset"] for transfer in sweep.plan["transfer"])]
    shared = identity(plan.seed, plan.train, plan.transfer, hashes)
    if fingerprint(shared, plan.train.seeds) != sweep.fingerprint:
        raise InputError(
            "A checkpoint, or Fechner's way of training, has changed since this was launched. Launch it anew."
        )
    fewer = [fingerprint(shared, seeds) for seeds in range(1, plan.train.seeds)]
    earlier = Sweep.objects.filter(fingerprint__in=fewer, status=Sweep.Status.DONE).order_by("pk").last()
    if earlier and (earlier.folder / "models").exists() and not (sweep.folder / "models").exists():
        with atomically(sweep.folder / "models") as scratch:
            shutil.copytree(earlier.folder / "models", scratch)
