"""A sweep's page. Its curves arrive over a socket; see consumers.py."""

import re
from functools import partial
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from fechner.dashboard.downloads import download
from fechner.dashboard.evaluation_form import EvaluationForm
from fechner.dashboard.pages import RecordPages, page_of
from training.engine.events import Run
from training.engine.results import CEILINGS, run_folder
from training.runs.jobs import cancel, requeue
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import REPORT, export_brainscore, queue_with_evaluation
from training.runs.tasks import wake

FILES = {REPORT: "text/html", "results.csv": "text/csv", "comparisons.csv": "text/csv", CEILINGS: "text/csv"}
PLUGIN = re.compile(r"brainscore-(\d{1,9})\.zip")


class SweepPages(RecordPages):
    page_template = "dashboard/sweep.html"
    list_display = ["__str__", "status", "dataset", "created_at", "finished_at"]
    list_select_related = ["dataset"]
    list_filter = ["status"]
    search_fields = ["name"]

    def page_context(self, request: HttpRequest, sweep: Sweep) -> dict[str, Any]:
        form = EvaluationForm(sweep) if _can_be_evaluated(sweep) else None
        return {"job": sweep, "train": sweep.plan["train"], "evaluation_form": form}

    def do_cancel(self, request: HttpRequest, sweep: Sweep) -> None:
        cancel(sweep)

    def do_resume(self, request: HttpRequest, sweep: Sweep) -> None:
        requeue(sweep)
        wake(Sweep)

    def do_evaluate(self, request: HttpRequest, sweep: Sweep) -> HttpResponse:
        if not request.user.has_perm("runs.add_sweep") or not _can_be_evaluated(sweep):
            raise PermissionDenied
        form = EvaluationForm(sweep, request)
        longer = form.submit(partial(queue_with_evaluation, sweep))
        return redirect(page_of(longer)) if longer else self.render_page(request, sweep, evaluation_form=form)

    def file(self, sweep: Sweep, name: str) -> HttpResponseBase:
        if sweep.status != Sweep.Status.DONE:
            raise Http404
        if name in FILES and (sweep.folder / name).exists():
            return HttpResponse((sweep.folder / name).read_bytes(), f"{FILES[name]}; charset=utf-8")
        planned = sweep.events.filter(data__type="planned").values_list("data", flat=True).last() or {"runs": []}
        if not (plugin := PLUGIN.fullmatch(name)) or int(plugin[1]) >= len(planned["runs"]):
            raise Http404
        run = Run.model_validate(planned["runs"][int(plugin[1])])
        try:
            title = f"{run.model} {run.arm} {run.seed} for Brain-Score.zip"
            return download(title, partial(export_brainscore, run_folder(sweep.folder, run)))
        except InputError as error:
            return HttpResponse(str(error).replace(str(sweep.folder), ""), "text/plain; charset=utf-8", 409)


def _can_be_evaluated(sweep: Sweep) -> bool:
    return bool(sweep.plan["train"]["models"]) and sweep.dataset.status == Dataset.Status.DONE
