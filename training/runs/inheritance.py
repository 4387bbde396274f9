"""Letting a sweep take over the runs of an earlier one with the same training, but fewer seeds or other evaluations."""

import shutil

from experiments.datasets.errors import InputError
from experiments.datasets.files import PARTIAL, atomically
from experiments.datasets.sections import fingerprint
from experiments.hosting import storage
from training.engine.agenda import EVALUATIONS, agenda_of
from training.engine.plan import Plan
from training.runs.models import Sweep
from training.runs.stored import fetch_runs, put_run, stored_runs
from training.runs.sweeps import evaluations_identity, training_identity


def take_over_runs(sweep: Sweep, plan: Plan, *, has_begun: bool) -> None:
    shared = training_identity(plan)
    if (fingerprint(shared, plan.train.seeds), evaluations_identity(plan)) != (sweep.fingerprint, sweep.evaluations):
        raise InputError(
            "A checkpoint, or Fechner's way of training, has changed since this was launched. Launch it anew."
        )
    if has_begun or sweep.pieces.exists() or stored_runs(sweep.folder):
        return
    alike = Sweep.objects.filter(fingerprint__in=[fingerprint(shared, seeds + 1) for seeds in range(plan.train.seeds)])
    others = alike.filter(project=sweep.project).exclude(pk=sweep.pk).order_by("-pk")
    if not (earlier := {other.folder: stored_runs(other.folder) for other in others if other.is_over}):
        return
    furthest = max(earlier, key=lambda folder: len(earlier[folder]))
    fetch_runs(earlier[furthest], with_weights=True)
    measurements = [f"{EVALUATIONS}/{item.folder_name}" for item in agenda_of(plan)]
    # Measurements go second, so that they never outlive the runs that they belong to.
    for part in ("models", *measurements):
        if part != "models":
            storage.fetch_folder(furthest / part)
        if (furthest / part).exists():
            with atomically(sweep.folder / part) as scratch:
                shutil.copytree(furthest / part, scratch, ignore=shutil.ignore_patterns(f"{PARTIAL}*"))
    for run in earlier[furthest]:
        put_run(sweep.folder / run.relative_to(furthest))
