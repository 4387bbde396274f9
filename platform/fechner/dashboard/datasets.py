"""A dataset's page, with the form that launches training on it."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from experiments.datasets.card import summary
from experiments.datasets.errors import InputError
from fechner.dashboard.launch_form import LaunchForm
from fechner.dashboard.pages import RecordPages, page_of
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import queue_sweep
from training.runs.tasks import wake


class DatasetPages(RecordPages):
    page_template = "dashboard/dataset.html"
    list_display = ["__str__", "status", "study", "created_at"]
    list_select_related = ["study"]
    search_fields = ["name", "hash"]

    def page_context(self, request: HttpRequest, dataset: Dataset) -> dict[str, Any]:
        context = {"job": dataset, "sweeps": dataset.sweeps.order_by("-pk")}
        if dataset.status != Dataset.Status.DONE:
            return context
        try:
            return context | {"summary": summary(dataset.frozen.manifest), "form": LaunchForm(dataset)}
        except InputError as error:
            return context | {"damage": str(error)}

    def do_train(self, request: HttpRequest, dataset: Dataset) -> HttpResponse:
        if not request.user.has_perm("runs.add_sweep") or dataset.status != Dataset.Status.DONE:
            raise PermissionDenied
        form = LaunchForm(dataset, request.POST)
        if form.is_valid():
            try:
                name = f"{dataset.name}, {form.train.models[0]}"[:120]
                sweep = queue_sweep(name, dataset, dataset.frozen.manifest.seed, form.train, form.transfers)
            except InputError as error:
                form.add_error(None, str(error))
            else:
                wake(Sweep)
                return redirect(page_of(sweep))
        return self.render_page(request, dataset, form=form)

    def file(self, dataset: Dataset, name: str) -> HttpResponse:
        if name != "labels.csv" or dataset.status != Dataset.Status.DONE:
            raise Http404
        return HttpResponse(
            (dataset.frozen.folder / name).read_bytes(),
            "text/csv; charset=utf-8",
            headers={"Content-Disposition": "attachment"},
        )
