"""Making datasets: the job that freezes a study, and freezing files directly."""

from collections.abc import Sequence

from django.conf import settings

from experiments.datasets.freeze import freeze
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.records import Stimulus, TrialTable
from experiments.studies import pool
from experiments.studies.export import export_study, require_exportable
from experiments.studies.models import Study
from training.runs.jobs import Claim, requeue
from training.runs.models import Dataset


def queue_export(study: Study) -> Dataset:
    """If nothing has changed since the last export, that one is the answer."""
    require_exportable(study)
    with pool.locked(study):
        study.refresh_from_db()
        dataset = study.datasets.filter(study_revision=study.revision).last()
        if dataset is None:
            name = f"Psych-{study.name} v{study.datasets.count() + 1}"
            return study.datasets.create(name=name, study_revision=study.revision, simulated=study.simulated)
    requeue(dataset)
    return dataset


def run_export(dataset: Dataset, claim: Claim) -> None:
    study = Study.objects.get(datasets=dataset)
    frozen = export_study(study, lambda *progress: claim.check())
    claim.row.update(hash=frozen.hash, study_revision=study.revision)


def freeze_files(
    name: str, stimuli: Sequence[Stimulus], table: TrialTable, *, seed: int, progress: Progress = unwatched
) -> Dataset:
    """Freeze and list images and trials that come from files, not from a study."""
    frozen = freeze(
        name, stimuli, table, seed=seed, store=settings.IMAGE_STORE, datasets=settings.DATASETS, progress=progress
    )
    known = Dataset.objects.filter(hash=frozen.hash, status=Dataset.Status.DONE).first()
    manifest = frozen.manifest
    return known or Dataset.objects.create(
        hash=frozen.hash, name=manifest.name, simulated=manifest.simulated, status=Dataset.Status.DONE
    )
