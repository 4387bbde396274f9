"""A study while it is being designed, and the jobs that read its images, rehearse it and open it."""

import re
from dataclasses import astuple
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.conf import settings

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.datasets.gallery import describe_gallery, read_gallery
from experiments.datasets.records import Stimulus
from experiments.datasets.stimuli import StimuliSection
from experiments.hosting import storage
from experiments.hosting.images import fetch_images, put_images
from experiments.projects.models import Project
from experiments.studies.design_file import EXPERIMENT, TABLE, TRIAL_LIST, DesignFile, design_of, read_design
from experiments.studies.models import Study
from experiments.studies.opening import Draft, open_study
from experiments.studies.simulation import simulate
from training.runs.exports import hide_upload_folder
from training.runs.jobs import Claim, row_of
from training.runs.models import StudyDraft
from training.runs.starting_features import check_starting_model, give_features
from training.runs.uploads import bundled, store_upload, trial_list_from

MAX_SIMULATED = 2000
Intent, Status = StudyDraft.Intent, StudyDraft.Status


@lru_cache(maxsize=4)
def _stimuli(key: str) -> list[Stimulus]:
    return [Stimulus(*row) for row in StudyDraft.objects.values_list("stimuli", flat=True).get(key=key)]


def stimuli_of(draft: StudyDraft) -> list[Stimulus]:
    """They never change once they have been read."""
    if not draft.gallery:
        raise InputError("Its images have not been read.")
    return _stimuli(draft.key)


def checked(draft: StudyDraft, design: DesignFile | None = None) -> Draft:
    return (design or DesignFile.checked(draft.design)).drafted(stimuli_of(draft), draft.trial_list)


def start(
    project: Project,
    images: Any,
    name: str = "",
    table: Any = None,
    experiment: Any = None,
    trial_list: Any = None,
    intent: StudyDraft.Intent = Intent.READ,
) -> tuple[StudyDraft, list[str]]:
    """From uploaded files. Also gives the sections of the experiment file that were left out."""
    given: dict[str, Any] = {"name": re.sub(r"^[\W_]+|[^\w .+(),'-]", "", Path(images.name).stem)[:80] or "study"}
    left_out: list[str] = []
    if not experiment and (inside := bundled(images)):
        experiment = inside[EXPERIMENT]
        table, trial_list = table or inside.get(TABLE), trial_list or inside.get(TRIAL_LIST)
    if experiment:
        found, left_out = read_design(experiment, experiment.name, has_trial_list=bool(trial_list))
        given = found.stored
    design = DesignFile.checked(given | ({"name": name} if name else {}))
    draft = StudyDraft(project=project, name=design.name, design=design.stored, intent=intent)
    draft.trial_list = trial_list_from(trial_list) if trial_list else ""
    with atomically(settings.UPLOADS / draft.key) as folder:
        for part, upload in (("images", images), ("table", table)):
            if upload:
                store_upload(upload, folder / part)
    storage.put_new(settings.UPLOADS / draft.key)
    draft.save()
    return draft, left_out


def clone(study: Study) -> StudyDraft:
    """With the same splits. Codes and addresses are left out, since they belong to the recruiter's other study."""
    design, trial_list = design_of(study)
    stored: dict[str, Any] = design.stored | {"name": f"{study.name[:75]} copy"}
    if exits := stored["study"].pop("exits", None):
        stored["study"]["exits"] = {name: {"pay": exit["pay"]} for name, exit in exits.items() if "pay" in exit}
    stimuli = list(map(astuple, study.catalogue.stimuli))
    return StudyDraft.objects.create(
        project=study.project, name=stored["name"], design=stored, stimuli=stimuli, trial_list=trial_list
    )


def change(draft: StudyDraft, design: DesignFile, intent: StudyDraft.Intent | None = None, people: int = 0) -> None:
    """Store the design and, with an intent, queue that job."""
    if intent:
        checked(draft, design)
    if intent == Intent.REHEARSE and not 1 <= people <= MAX_SIMULATED:
        raise InputError(f"A rehearsal has 1 to {MAX_SIMULATED:,} simulated participants.")
    job = {"intent": intent, "people": people, "status": Status.QUEUED, "crashes": 0, "activity": []} if intent else {}
    idle = row_of(draft).filter(study=None).exclude(status__in=draft.UNFINISHED)
    if not idle.update(name=design.name, design=design.stored, trial_list=draft.trial_list, error="", **job):
        raise InputError("This draft is busy, or has become a study.")


def discard(draft: StudyDraft) -> None:
    if row_of(draft).exclude(status=Status.RUNNING).delete()[0]:
        storage.delete(settings.UPLOADS / draft.key)


def run_draft(draft: StudyDraft, claim: Claim) -> None:
    if not draft.gallery:
        _read(draft, claim)
    if draft.intent == Intent.READ:
        return
    design, people = DesignFile.checked(draft.design), draft.people if draft.intent == Intent.REHEARSE else None
    claim.progress("Planning the trials", 0, 1)
    planned = checked(draft)
    if "start_from" in design.study and planned.task.features_from and find_spec("torch"):
        check_starting_model(planned.task.features_from)
    study = open_study(
        design.name,
        planned,
        simulated_people=people,
        publication=design.publication,
        project=draft.project,
        origin=draft.key,
    )
    if people:
        give_features(study)
        simulate(study, people, claim.progress)
        claim.row.update(rehearsal=study)
    else:
        claim.row.update(study=study)


def _read(draft: StudyDraft, claim: Claim) -> None:
    folder = settings.UPLOADS / draft.key
    if draft.stimuli:
        stimuli = [Stimulus(*row) for row in draft.stimuli]
        fetch_images(stimuli)
        draft.gallery = describe_gallery(stimuli, settings.IMAGE_STORE)
    else:
        try:
            files = {part.name: next(part.iterdir()) for part in storage.fetch_folder(folder).iterdir()}
            stimuli, draft.gallery = read_gallery(StimuliSection(**files), settings.IMAGE_STORE, claim.progress)  # type: ignore[arg-type]
        except InputError as error:
            raise InputError(hide_upload_folder(str(error), draft.key)) from None
        claim.progress("Storing the images", 0, 1)
        put_images(stimuli)
        draft.stimuli = list(map(astuple, stimuli))
    if claim.row.update(stimuli=draft.stimuli, gallery=draft.gallery):
        storage.delete(folder)
    if draft.gallery["damaged"] and draft.intent != Intent.READ:
        raise InputError(f"{draft.gallery['problems'][0][0]} Look at the draft before it becomes a study.")
