"""A sweep's page. Its curves arrive over a socket; see consumers.py."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse

from fechner.dashboard.pages import RecordPages
from training.runs.jobs import cancel, requeue
from training.runs.models import Sweep
from training.runs.sweeps import REPORT
from training.runs.tasks import wake

FILES = {REPORT: "text/html", "results.csv": "text/csv", "comparisons.csv": "text/csv"}


class SweepPages(RecordPages):
    page_template = "dashboard/sweep.html"
    list_display = ["__str__", "status", "dataset", "created_at", "finished_at"]
    list_select_related = ["dataset"]
    list_filter = ["status"]
    search_fields = ["name"]

    def page_context(self, request: HttpRequest, sweep: Sweep) -> dict[str, Any]:
        return {"job": sweep, "train": sweep.plan["train"]}

    def do_cancel(self, request: HttpRequest, sweep: Sweep) -> None:
        cancel(sweep)

    def do_resume(self, request: HttpRequest, sweep: Sweep) -> None:
        requeue(sweep)
        wake(Sweep)

    def file(self, sweep: Sweep, name: str) -> HttpResponse:
        if name not in FILES or sweep.status != Sweep.Status.DONE:
            raise Http404
        return HttpResponse((sweep.folder / name).read_bytes(), f"{FILES[name]}; charset=utf-8")
