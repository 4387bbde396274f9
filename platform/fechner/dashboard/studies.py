"""A study's page: its progress, its links, and the buttons that pause and export it."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from experiments.studies.models import Session, Study
from experiments.studies.participation.tokens import preview_key
from experiments.studies.roster import write_roster
from experiments.studies.standing import standing_of
from fechner.dashboard.downloads import download
from fechner.dashboard.pages import RecordPages, page_of
from training.runs.exports import queue_export
from training.runs.models import Dataset
from training.runs.tasks import wake


class StudyPages(RecordPages):
    page_template = "dashboard/study.html"
    list_display = ["__str__", "task_name", "included", "paused", "created_at"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Study]:
        studies = super().get_queryset(request).filter(pool_size__gt=0)
        return studies.annotate(included_count=Count("sessions", filter=Q(sessions__included=True)))

    @admin.display(description="Task")
    def task_name(self, study: Study) -> str:
        return study.task.task

    @admin.display(description="Included sessions", ordering="included_count")
    def included(self, study: Any) -> int:
        return study.included_count

    def page_context(self, request: HttpRequest, study: Study) -> dict[str, Any]:
        standing = standing_of(study)
        return {
            "study": study,
            "standing": standing,
            "statuses": [
                (status, standing.sessions[status]) for status in Session.Status if status in standing.sessions
            ],
            "codes": [(Session.Status(exit).label, code) for exit, code in study.codes.items()],
            "preview_link": f"{study.link}?preview={preview_key(study)}",
            "datasets": study.datasets.order_by("-pk"),
        }

    def do_export(self, request: HttpRequest, study: Study) -> HttpResponse:
        dataset = queue_export(study)
        wake(Dataset)
        return redirect(page_of(dataset))

    def do_pause(self, request: HttpRequest, study: Study) -> None:
        Study.objects.filter(pk=study.pk).update(paused=True)

    def do_resume(self, request: HttpRequest, study: Study) -> None:
        Study.objects.filter(pk=study.pk).update(paused=False)

    def do_limit(self, request: HttpRequest, study: Study) -> None:
        limit = request.POST.get("limit", "").strip()
        if limit and not (limit.isdecimal() and len(limit) < 7 and int(limit) > 0):
            raise InputError("The limit must be a whole number above 0, or empty for no limit.")
        Study.objects.filter(pk=study.pk).update(max_active_sessions=int(limit) if limit else None)

    def file(self, study: Study, name: str) -> HttpResponseBase:
        if name != "sessions.csv":
            raise Http404
        return download(f"{study} sessions.csv", lambda path: write_roster(path, study))
