"""Making datasets: the job that freezes a study or an upload, and freezing files directly."""

from django.conf import settings
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.folder import PsychDataset
from experiments.datasets.freeze import Edition, adopt, freeze
from experiments.datasets.importing.recipe import Imported, Recipe
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.sections import describe
from experiments.hosting import storage
from experiments.projects.log import COMMAND_LINE, Kind, log
from experiments.projects.models import Project
from experiments.studies import pool
from experiments.studies.export import export_study, require_exportable
from experiments.studies.models import Study
from training.runs.jobs import Claim, requeue
from training.runs.models import Dataset
from training.runs.stored import delete_dataset, put_dataset


def queue_export(study: Study, by: object = COMMAND_LINE) -> Dataset:
    """If nothing has changed since the last export, that one is the answer."""
    require_exportable(study)
    with pool.locked(study):
        study.refresh_from_db()
        dataset = study.datasets.filter(study_revision=study.revision).exclude(status=Dataset.Status.ERASED).last()
        if dataset is None:
            version = study.datasets.count() + 1
            log(study.project_id, by, Kind.EXPORTED, f"Exported version {version} of {study}.")
            return study.datasets.create(
                project=study.project,
                name=f"Psych-{study.name} v{version}",
                version=version,
                study_revision=study.revision,
                simulated=study.simulated,
            )
    requeue(dataset)
    return dataset


def run_export(dataset: Dataset, claim: Claim) -> None:
    if dataset.study_id is None:
        _import_upload(dataset, claim)
        return
    study = Study.objects.get(pk=dataset.study_id)
    if dataset.hash:  # an earlier attempt's folder, which no row would name afterwards
        claim.confirm()
        delete_dataset(dataset.hash)
    frozen = export_study(study, dataset.version, claim.progress)
    claim.row.update(hash=frozen.hash)  # at once, so that an erasure finds the folder even if this attempt fails
    claim.progress("Storing it", 0, 1)
    put_dataset(frozen)
    counted = frozen.counted_participants()
    dataset.sessions.set([session for session in study.sessions.only("seed", "study") if session.pseudonym in counted])
    claim.row.update(study_revision=study.revision)


def upload_recipe(folder_name: str, given: object) -> Recipe:
    try:
        return Recipe.model_validate(given, context={"folder": storage.fetch_folder(settings.UPLOADS / folder_name)})
    except ValidationError as error:
        raise InputError(describe(error)) from None


def _import_upload(dataset: Dataset, claim: Claim) -> None:
    if dataset.hash:  # an earlier attempt was lost in its last moment
        storage.delete(settings.UPLOADS / dataset.upload)
        return
    recipe, unused = upload_recipe(dataset.upload, dataset.recipe), []
    try:
        if recipe.dataset:
            frozen = adopt(recipe.dataset, settings.DATASETS)
        else:
            imported = recipe.read(settings.IMAGE_STORE, claim.progress)
            frozen, unused = _freeze(recipe.edition, imported, claim.progress), imported.unused.runs
    except InputError as error:
        raise InputError(hide_upload_folder(str(error), dataset.upload)) from None
    put_dataset(frozen)
    name, simulated = frozen.manifest.name, frozen.manifest.simulated
    if claim.row.update(hash=frozen.hash, name=name, simulated=simulated, unused_rows=unused):
        storage.delete(settings.UPLOADS / dataset.upload)  # the files as they came may hold recruiter IDs


def hide_upload_folder(message: str, folder_name: str) -> str:
    for part in ("responses", "images", "table", "items"):
        message = message.replace(f"{settings.UPLOADS / folder_name / part}/", "")
    return message.replace(f"{settings.UPLOADS / folder_name}/", "")


def _freeze(edition: Edition, imported: Imported, progress: Progress) -> PsychDataset:
    return freeze(edition, imported.stimuli, imported.table, settings.IMAGE_STORE, settings.DATASETS, progress)


def freeze_files(project: Project, edition: Edition, imported: Imported, progress: Progress = unwatched) -> Dataset:
    return register(project, _freeze(edition, imported, progress), imported.unused.runs)


def register(project: Project, frozen: PsychDataset, unused_rows: list[list[str | int]] | None = None) -> Dataset:
    """List a folder that did not come from a job."""
    put_dataset(frozen)
    known = Dataset.objects.filter(project=project, hash=frozen.hash, status=Dataset.Status.DONE).first()
    manifest = frozen.manifest
    return known or Dataset.objects.create(
        project=project,
        hash=frozen.hash,
        name=manifest.name,
        version=manifest.version,
        simulated=manifest.simulated,
        status=Dataset.Status.DONE,
        unused_rows=unused_rows or [],
    )
