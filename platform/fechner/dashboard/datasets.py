"""Datasets: importing one, and its page with downloads and the form that launches training."""

import shutil
from functools import partial
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from experiments.datasets.files import remove
from experiments.datasets.importing.rows import Unused
from experiments.datasets.publishing.card import summary
from experiments.datasets.publishing.conversions import CONVERSIONS
from experiments.datasets.records import TRIPLET_TASKS
from experiments.datasets.tables import write_table
from fechner.dashboard.downloads import download
from fechner.dashboard.evaluation_form import EvaluationForm
from fechner.dashboard.import_forms import MappingForm, UploadForm
from fechner.dashboard.launch_form import launch_form
from fechner.dashboard.pages import RecordPages, page_of
from training.runs.erasure import awaits_erasure, sweeps_trained_on
from training.runs.exports import hide_upload_folder, upload_recipe
from training.runs.jobs import requeue
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import NO_TRAINING, queue_sweep
from training.runs.tasks import wake

Status = Dataset.Status


def _is_offered(dataset: Dataset) -> bool:
    return dataset.status == Status.DONE and not awaits_erasure(dataset)


def _can_be_mapped(dataset: Dataset) -> bool:
    return bool(dataset.upload) and dataset.status in (Status.DRAFT, Status.FAILED)


class DatasetPages(RecordPages):
    page_template = "dashboard/dataset.html"
    list_display = ["__str__", "status", "study", "created_at"]
    list_select_related = ["study"]
    search_fields = ["name", "hash"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("runs.add_dataset")

    def add_view(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = UploadForm(request.POST or None, request.FILES or None, label_suffix="")
        if form.is_valid():
            folder, recipe = form.save()
            try:
                needs_mapping = upload_recipe(folder, recipe).responses is not None
            except InputError as error:
                remove(settings.UPLOADS / folder)
                form.add_error(None, str(error))
            else:
                status = Status.DRAFT if needs_mapping else Status.QUEUED
                dataset = Dataset.objects.create(name=recipe["name"], upload=folder, recipe=recipe, status=status)
                wake(Dataset)
                return redirect(page_of(dataset))
        return self.render_template(request, "dashboard/import.html", {"title": "Import data", "form": form})

    def page_context(self, request: HttpRequest, dataset: Dataset) -> dict[str, Any]:
        context = {"job": dataset, "sweeps": sweeps_trained_on([dataset.hash]).order_by("-pk")}
        try:
            if _can_be_mapped(dataset):
                return context | {"is_upload": True} | self._mapping_context(dataset)
            if not _is_offered(dataset):
                return context | {"awaits_erasure": dataset.status == Status.DONE}
            manifest = dataset.frozen.manifest
        except InputError as error:
            return context | {
                "is_upload": _can_be_mapped(dataset),
                "damage": hide_upload_folder(str(error), dataset.upload),
            }
        can_be_learnt = manifest.classes or manifest.task in ("", "transcription", *TRIPLET_TASKS)
        return context | {
            "summary": summary(manifest),
            "curves": [
                (curve, list(zip(curve.levels, curve.accuracy, strict=True))) for curve in manifest.statistics.curves
            ],
            "downloads": {name: conversion for name, conversion in CONVERSIONS.items() if conversion.suits(manifest)},
            "form": launch_form(dataset) if manifest.has_pictures and can_be_learnt else None,
            "evaluation_form": EvaluationForm(dataset) if manifest.has_pictures else None,
        }

    def _mapping_context(self, dataset: Dataset) -> dict[str, Any]:
        recipe = upload_recipe(dataset.upload, dataset.recipe)
        if not recipe.responses:
            return {}
        preview = recipe.preview()
        return {
            "preview": preview,
            "problem": hide_upload_folder(preview.problem, dataset.upload),
            "mapping": MappingForm(preview.source),
        }

    def do_preview(self, request: HttpRequest, dataset: Dataset) -> HttpResponse | None:
        if not (_can_be_mapped(dataset) and "responses" in dataset.recipe):
            raise InputError("This dataset has no columns left to map.")
        form = MappingForm(upload_recipe(dataset.upload, dataset.recipe).preview().source, request.POST)
        if not form.is_valid():
            return self.render_page(request, dataset, mapping=form)
        dataset.recipe["responses"] |= form.section_keys()
        Dataset.objects.filter(pk=dataset.pk).update(recipe=dataset.recipe, status=Status.DRAFT, error="")
        return None

    def do_import(self, request: HttpRequest, dataset: Dataset) -> HttpResponse | None:
        if (refused := self.do_preview(request, dataset)) is None:
            requeue(dataset)
            wake(Dataset)
        return refused

    def do_discard(self, request: HttpRequest, dataset: Dataset) -> HttpResponse:
        if _can_be_mapped(dataset):
            remove(settings.UPLOADS / dataset.upload)
            dataset.delete()
        return redirect("admin:runs_dataset_changelist")

    def do_train(self, request: HttpRequest, dataset: Dataset) -> HttpResponse:
        if not request.user.has_perm("runs.add_sweep") or not _is_offered(dataset):
            raise PermissionDenied
        form = launch_form(dataset, request.POST)
        if form.is_valid():
            try:
                name = f"{dataset.name}, {form.train.models[0]}"[:120]
                sweep = queue_sweep(
                    name, dataset, dataset.frozen.manifest.seed, form.train, form.transfers, form.labelled_images
                )
            except InputError as error:
                form.add_error(None, str(error))
            else:
                wake(Sweep)
                return redirect(page_of(sweep))
        return self.render_page(request, dataset, form=form)

    def do_evaluate(self, request: HttpRequest, dataset: Dataset) -> HttpResponse:
        if not request.user.has_perm("runs.add_sweep") or not _is_offered(dataset):
            raise PermissionDenied
        form, seed = EvaluationForm(dataset, request), dataset.frozen.manifest.seed
        sweep = form.submit(lambda one: queue_sweep(one.name, dataset, seed, NO_TRAINING, evaluations=[one]))
        return redirect(page_of(sweep)) if sweep else self.render_page(request, dataset, evaluation_form=form)

    def file(self, dataset: Dataset, name: str) -> HttpResponseBase:
        if not _is_offered(dataset):
            raise Http404
        if name == "labels.csv":
            return download(name, partial(shutil.copyfile, dataset.frozen.folder / name))
        if name == "unused.csv":
            return download(name, lambda path: write_table(path, Unused.COLUMNS, dataset.unused_rows, simulated=False))
        if name not in CONVERSIONS or not CONVERSIONS[name].suits(dataset.frozen.manifest):
            raise Http404
        ending = ("" if name == "zip" else f" {name}") + CONVERSIONS[name].ending
        return download(f"{dataset}{ending}", partial(CONVERSIONS[name].write, dataset.frozen))
