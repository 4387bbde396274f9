"""The pages of training: the queue, a sweep, and one of its runs. A sweep's curves arrive over a socket."""

from functools import partial
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from fechner.dashboard import charts
from fechner.dashboard.evaluation_form import EvaluationForm
from fechner.dashboard.files import run_file, sweep_file
from fechner.dashboard.overview import Listing, sweeps_of
from fechner.dashboard.pages import RecordPage, page_of
from fechner.dashboard.panels import Queue
from training.engine.events import Run
from training.engine.metrics import metric_named
from training.runs.finished import FinishedRun
from training.runs.jobs import cancel, requeue
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import queue_with_evaluation
from training.runs.tasks import wake

MISTAKES_PER_PAGE = 36


class Training(Listing):
    template, section, title = "training", "training", "Training"

    def context(self) -> dict[str, Any]:
        return {"rows": self.searched(sweeps_of(self.user)), "queue": Queue(self.user.pk).html()}


class SweepPage(RecordPage):
    template, section = "sweep", "training"
    records = Sweep.objects.select_related("project", "dataset__study").defer("summary", "dataset__unused_rows")
    record: Sweep

    @property
    def _can_be_evaluated(self) -> bool:
        return bool(self.record.plan["train"]["models"]) and self.record.dataset.status == Dataset.Status.DONE

    def context(self) -> dict[str, Any]:
        form = EvaluationForm(self.record) if self._can_be_evaluated and self.is_member else None
        return {"job": self.record, "train": self.record.plan["train"], "evaluation_form": form}

    def do_cancel(self) -> None:
        cancel(self.record)

    def do_resume(self) -> None:
        requeue(self.record)
        wake(Sweep)

    def do_evaluate(self) -> HttpResponse:
        if not self._can_be_evaluated:
            raise InputError("This sweep has no runs to evaluate.")
        form = EvaluationForm(self.record, self.request)
        longer = form.submit(partial(queue_with_evaluation, self.record))
        return redirect(page_of(longer)) if longer else self.show(evaluation_form=form)


class SweepFile(RecordPage):
    records = Sweep.objects.defer("plan", "summary")

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        return sweep_file(self.record, address["name"])


class RunPage(RecordPage):
    template, section = "run", "training"
    records = SweepPage.records

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        if not (finished := FinishedRun.find(self.record, Run.model_validate(address))):
            raise Http404
        if "name" in address:
            return run_file(finished, address["name"])
        record = finished.record
        self.title = f"{record.run.model}, {record.run.arm}, seed {record.run.seed}"
        losses = record.validation_losses
        return self.show(
            record=record,
            dataset=finished.dataset,
            scores=[(metric_named(name).title, value) for name, value in record.metrics.items()],
            settings=record.settings.model_dump(exclude_none=True),
            chart=charts.lines({record.run.arm: losses}, "Epoch", "Validation loss") if losses else None,
            confusions=finished.confusions(8),
            rows=self.paged(finished.mistakes, MISTAKES_PER_PAGE),
        )
