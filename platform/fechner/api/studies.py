from typing import Any

from django.db.models import F, Value
from django.db.models.fields import CharField
from ninja import File, Form, Router, UploadedFile
from ninja.pagination import paginate

from experiments.payments.prolific.listings import set_paused
from experiments.projects.access import find, projects_of
from experiments.projects.models import Project, Role
from experiments.studies.endings import overrule_all
from experiments.studies.models import Session
from fechner.api.schemas import DatasetDetail, DraftOut, ProjectOut, SessionOut, StudyDetail, StudyOut, Verdict
from fechner.dashboard.overview import studies_of
from fechner.dashboard.studies import StudyTab
from training.runs import drafts
from training.runs.exports import queue_export
from training.runs.models import Dataset, StudyDraft
from training.runs.tasks import wake

router = Router(tags=["Studies"])
STUDIES = StudyTab.records


@router.get("/projects", response=list[ProjectOut])
@paginate
def list_projects(request: Any) -> Any:
    return projects_of(request.auth).order_by("pk")


@router.get("/studies", response=list[StudyOut])
@paginate
def list_studies(request: Any) -> Any:
    return studies_of(request.auth)


@router.post("/studies", response={202: DraftOut})
def create_study(
    request: Any,
    project: Form[int],
    experiment: File[UploadedFile],
    images: File[UploadedFile],
    table: File[UploadedFile | None] = None,
    trial_list: File[UploadedFile | None] = None,
) -> Any:
    """From an experiment file and a zip of images. Follow the draft until it has a `study`."""
    ours, _ = find(request.auth, Project, project, Role.MEMBER)
    draft, _ = drafts.start(ours, images, "", table, experiment, trial_list, StudyDraft.Intent.OPEN)
    wake(StudyDraft)
    return draft


@router.get("/drafts/{int:pk}", response=DraftOut)
def get_draft(request: Any, pk: int) -> Any:
    return find(request.auth, StudyDraft.objects.defer("stimuli"), pk)[0]


@router.get("/studies/{int:pk}", response=StudyDetail)
def get_study(request: Any, pk: int) -> Any:
    return find(request.auth, STUDIES.all(), pk)[0]


@router.post("/studies/{int:pk}/pause", response=StudyOut)
def pause_study(request: Any, pk: int, paused: bool = True) -> Any:
    """With `paused=false`, it resumes. Prolific follows, if the study is there."""
    study, _ = find(request.auth, STUDIES.all(), pk, Role.MEMBER)
    set_paused(study, paused=paused, by=request.auth)
    return STUDIES.get(pk=pk)


@router.get("/studies/{int:pk}/sessions", response=list[SessionOut])
@paginate
def list_sessions(request: Any, pk: int) -> Any:
    """Without previews."""
    study, role = find(request.auth, STUDIES.all(), pk)
    shown_id = F("participant") if role >= Role.MEMBER else Value(None, CharField())
    return study.sessions.filter(preview=False).annotate(shown_id=shown_id).order_by("pk")


@router.post("/sessions/{int:pk}/verdict", response=SessionOut)
def overrule_session(request: Any, pk: int, verdict: Verdict) -> Any:
    session, _ = find(request.auth, Session, pk, Role.MEMBER)
    overrule_all([session], verdict.include, verdict.reason.strip(), request.auth)
    return Session.objects.annotate(shown_id=F("participant")).get(pk=pk)


@router.post("/studies/{int:pk}/export", response={202: DatasetDetail})
def export_study(request: Any, pk: int) -> Any:
    """If nothing has changed since the last export, that one is the answer."""
    dataset = queue_export(find(request.auth, STUDIES.all(), pk, Role.MEMBER)[0], request.auth)
    wake(Dataset)
    return dataset
