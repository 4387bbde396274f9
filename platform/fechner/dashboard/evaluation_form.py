"""The form for one evaluation. Its defaults and its checks are those of the experiment file's `[[evaluate]]`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.files import scratch_in
from experiments.datasets.matrices import MAX_BYTES
from fechner.dashboard.launch_form import add_refusal, frozen_datasets, model_names
from training.engine.evaluations import FILE_KEYS, KINDS, parse_evaluation
from training.engine.evaluations.base import Evaluation
from training.engine.model_choice import DEFAULT_MODEL
from training.runs.models import Dataset, Sweep
from training.runs.tasks import wake
from training.runs.uploads import store_upload


class Numbers(forms.CharField):
    def clean(self, value: Any) -> list[int]:
        typed = re.sub("[,;]", " ", super().clean(value)).split()
        if not all(number.isdecimal() and len(number) < 10 for number in typed):
            raise forms.ValidationError("Give whole numbers, with commas between.")
        return list(map(int, typed))


class EvaluationForm(forms.Form):
    """On a dataset's page it asks for models, and on a sweep's for a dataset."""

    prefix = "evaluate"

    kind = forms.ChoiceField(choices=[(name, kind.title) for name, kind in KINDS.items()], label="Measure")
    models = forms.CharField(initial=DEFAULT_MODEL, help_text="Pretrained ones from timm, with commas between.")
    on = forms.ModelChoiceField(Dataset.objects.none(), empty_label=None, label="On the dataset")
    shots = Numbers(required=False, help_text="Empty: 1, 5, 10, 15.")
    k = Numbers(required=False, label="Neighbours", help_text="Empty: 2, 5, 10, 20.")
    max_images = forms.IntegerField(required=False, label="Test images at most", help_text="Empty: 500.")
    coarse = forms.FileField(required=False, label="Coarse classes", help_text="Optional: a table of fine and coarse.")
    rdm = forms.FileField(required=False, label="Dissimilarities", help_text="A table, .npy, .npz or .mat.")
    recordings = forms.FileField(required=False, help_text="Images × sites: a table, .npy, .npz or .mat.")
    key = forms.CharField(required=False, label="Array", help_text="Its name, if the file holds several.")
    order = forms.FileField(required=False, help_text="Optional: a list of each row's image.")

    def __init__(self, page: Dataset | Sweep, request: HttpRequest | None = None) -> None:
        super().__init__(request and request.POST, request and request.FILES, label_suffix="")  # type: ignore[arg-type]
        self._dataset = page if isinstance(page, Dataset) else page.dataset
        self._taken = set() if isinstance(page, Dataset) else {e["name"] for e in page.plan.get("evaluate", ())}
        del self.fields["on" if isinstance(page, Dataset) else "models"]
        if isinstance(field := self.fields.get("on"), forms.ModelChoiceField):
            field.queryset, field.initial = frozen_datasets(self._dataset), self._dataset.pk
        for name in self.fields.keys() - {"kind", "models", "on"}:
            self.fields[name].widget.attrs["data-kinds"] = " ".join(self._kinds_with(name))

    @staticmethod
    def _kinds_with(field: str) -> list[str]:
        only = {"k": ["anomaly"], "order": ["rsa", "neural"]}
        return only.get(field) or [name for name, kind in KINDS.items() if field in kind.model_fields]

    def submit(self, queue: Callable[[Evaluation], Sweep]) -> Sweep | None:
        """None if it is refused, and the form then says why."""
        if not self.is_valid():
            return None
        with scratch_in(settings.UPLOADS) as uploads:
            try:
                # Without a folder as context, no name of a model can be a path on the server.
                sweep = queue(parse_evaluation(self._section(uploads)))
            except ValidationError as error:
                add_refusal(self, error)
            except InputError as error:
                self.add_error(None, re.sub(rf"{re.escape(str(uploads))}/\w+/", "", str(error)))
            else:
                wake(Sweep)
                return sweep
        return None

    def _section(self, uploads: Path) -> dict[str, Any]:
        given, kind = self.cleaned_data, self.cleaned_data["kind"]
        dataset = given.get("on", self._dataset)
        section = {key: value for key, value in given.items() if value and kind in self._kinds_with(key)}
        for key in section.keys() & FILE_KEYS:
            section[key] = store_upload(section[key], uploads / key, MAX_BYTES)
        name = f"{dataset.name[:60]}, {kind}"
        name = next(free for n in range(1, 1000) if (free := name + f" {n}" * (n > 1)) not in self._taken)
        return section | {
            "name": name,
            "dataset": dataset.tables.folder,
            "models": model_names(given.get("models", "")),
        }
