"""Datasets: importing one, and its page with downloads and the forms that launch training."""

from functools import lru_cache
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from experiments.datasets.files import remove
from experiments.datasets.folder import PsychDataset
from experiments.datasets.publishing.card import summary
from experiments.datasets.publishing.conversions import CONVERSIONS
from experiments.datasets.records import TRIPLET_TASKS
from experiments.hosting import storage
from fechner.dashboard.evaluation_form import EvaluationForm
from fechner.dashboard.files import dataset_file
from fechner.dashboard.import_forms import MappingForm, UploadForm
from fechner.dashboard.launch_form import launch_form
from fechner.dashboard.pages import Page, RecordPage, page_of
from fechner.dashboard.panels import DatasetJob
from fechner.dashboard.thumbnails import thumbnail
from training.runs.erasure import is_offered, sweeps_trained_on
from training.runs.exports import hide_upload_folder, upload_recipe
from training.runs.jobs import requeue
from training.runs.models import Dataset, Sweep
from training.runs.stored import dataset_picture, dataset_tables
from training.runs.sweeps import NO_TRAINING, queue_sweep
from training.runs.tasks import wake

Status = Dataset.Status


class Import(Page):
    template, section, title = "import", "datasets", "Import data"

    def context(self) -> dict[str, Any]:
        return {"form": UploadForm(self.request)}

    def do_upload(self) -> HttpResponse:
        if not (form := UploadForm(self.request)).is_valid():
            return self.show(form=form)
        folder, recipe = form.save()
        try:
            status = Status.DRAFT if upload_recipe(folder, recipe).responses else Status.QUEUED
        except InputError as error:
            remove(settings.UPLOADS / folder)
            form.add_error(None, hide_upload_folder(str(error), folder))
            return self.show(form=form)
        storage.put_new(settings.UPLOADS / folder)
        project = form.cleaned_data["project"]
        dataset = Dataset.objects.create(
            project=project, name=recipe["name"], upload=folder, recipe=recipe, status=status
        )
        wake(Dataset)
        return redirect(page_of(dataset))


class DatasetPage(RecordPage):
    template, section = "dataset", "datasets"
    records = Dataset.objects.select_related("project", "study")
    record: Dataset

    @property
    def _can_be_mapped(self) -> bool:
        return bool(self.record.upload) and self.record.status in (Status.DRAFT, Status.FAILED) and self.is_member

    def context(self) -> dict[str, Any]:
        dataset = self.record
        sweeps = (
            sweeps_trained_on([dataset.hash]).filter(project=dataset.project_id).only("name", "status", "simulated")
        )
        context = {
            "job": dataset,
            "sweeps": sweeps.order_by("-pk")[:50],
            "version": DatasetJob(dataset.pk).version(dataset),
        }
        try:
            if self._can_be_mapped:
                return context | {"is_upload": True} | self._mapping_context()
            if not is_offered(dataset):
                return context | {"awaits_erasure": dataset.status == Status.DONE}
            manifest = dataset.tables.manifest
        except InputError as error:
            return context | {
                "is_upload": self._can_be_mapped,
                "damage": hide_upload_folder(str(error), dataset.upload),
            }
        can_be_used = manifest.has_pictures and self.is_member
        can_be_learnt = manifest.classes or manifest.task in ("", "transcription", *TRIPLET_TASKS)
        return context | {
            "summary": summary(manifest),
            "sessions": dataset.sessions.count(),
            "curves": [
                (curve, list(zip(curve.levels, curve.accuracy, strict=True))) for curve in manifest.statistics.curves
            ],
            "downloads": {name: conversion for name, conversion in CONVERSIONS.items() if conversion.suits(manifest)},
            "form": launch_form(dataset) if can_be_used and can_be_learnt else None,
            "evaluation_form": EvaluationForm(dataset) if can_be_used else None,
        }

    def _mapping_context(self) -> dict[str, Any]:
        recipe = upload_recipe(self.record.upload, self.record.recipe)
        if not recipe.responses:
            return {}
        preview = recipe.preview()
        problem = hide_upload_folder(preview.problem, self.record.upload)
        return {"preview": preview, "problem": problem, "mapping": MappingForm(preview.source)}

    def do_preview(self) -> HttpResponse | None:
        dataset = self.record
        if not (self._can_be_mapped and "responses" in dataset.recipe):
            raise InputError("This dataset has no columns left to map.")
        form = MappingForm(upload_recipe(dataset.upload, dataset.recipe).preview().source, self.request.POST)
        if not form.is_valid():
            return self.show(mapping=form)
        dataset.recipe["responses"] |= form.section_keys()
        Dataset.objects.filter(pk=dataset.pk).update(recipe=dataset.recipe, status=Status.DRAFT, error="")
        return None

    def do_import(self) -> HttpResponse | None:
        if (refused := self.do_preview()) is None:
            requeue(self.record)
            wake(Dataset)
        return refused

    def do_discard(self) -> HttpResponse:
        if self._can_be_mapped:
            storage.delete(settings.UPLOADS / self.record.upload)
            self.record.delete()
        return redirect("datasets")

    def _frozen(self) -> PsychDataset:
        if not is_offered(self.record):
            raise InputError("This dataset is not ready.")
        return self.record.tables

    def do_train(self) -> HttpResponse:
        dataset, seed = self.record, self._frozen().manifest.seed
        if (form := launch_form(dataset, self.request.POST)).is_valid():
            try:
                name = f"{dataset.name}, {form.train.models[0]}"[:120]
                sweep = queue_sweep(name, dataset, seed, form.train, form.transfers, form.labelled_images)
            except InputError as error:
                form.add_error(None, str(error))
            else:
                wake(Sweep)
                return redirect(page_of(sweep))
        return self.show(form=form)

    def do_evaluate(self) -> HttpResponse:
        dataset, seed = self.record, self._frozen().manifest.seed
        form = EvaluationForm(dataset, self.request)
        sweep = form.submit(lambda one: queue_sweep(one.name, dataset, seed, NO_TRAINING, evaluations=[one]))
        return redirect(page_of(sweep)) if sweep else self.show(evaluation_form=form)


class DatasetFile(RecordPage):
    records = Dataset.objects.all()

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        return dataset_file(self.record, address["name"], self.user)


@lru_cache(maxsize=2)
def _files_by_name(digest: str) -> dict[str, str]:
    return {stimulus.image: stimulus.file for stimulus in dataset_tables(digest).stimuli}


class DatasetPicture(RecordPage):
    records = Dataset.objects.defer("unused_rows", "recipe")

    def get(self, request: HttpRequest, **address: Any) -> HttpResponse:
        if self.record.status != Status.DONE or not (file := _files_by_name(self.record.hash).get(self.asked("name"))):
            raise Http404
        return thumbnail(dataset_picture(self.record.hash, file))
