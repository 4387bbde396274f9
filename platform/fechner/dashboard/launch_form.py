"""The forms for a sweep. Their defaults and their checks are those of the experiment file's `[train]`."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from pydantic import ValidationError

from experiments.datasets.records import TRIPLET_TASKS
from experiments.datasets.sections import describe
from training.engine.arms import PERCEP_ARMS, TRIPLET_ARMS, Arm
from training.engine.config import Mode, TrainSection, TransferSettings
from training.engine.defaults import CLASSES, CTC
from training.engine.plan import check_transfers
from training.runs.models import Dataset

DEFAULTS = TrainSection()
MODE_NAMES = {
    "full": "Full: train the whole network",
    "lora": "LoRA: train small adapters (less memory)",
    "head": "Head: train only the head (quick)",
}
MODES = [(mode, MODE_NAMES[mode]) for mode in get_args(Mode)]


def frozen_datasets(beside: Dataset) -> QuerySet[Dataset]:
    """Those of its project."""
    done = Dataset.objects.filter(project=beside.project_id, status=Dataset.Status.DONE)
    return done.defer("unused_rows", "recipe").order_by("-pk")


def model_names(typed: str) -> list[str]:
    return typed.replace(",", " ").split()


def add_refusal(form: forms.Form, error: ValidationError) -> None:
    """Beside its field, if the form has that."""
    field = str((error.errors()[0]["loc"] or [""])[0])
    if field in form.fields:
        form.add_error(field, re.sub(r"^[\w.\[\]]+: ", "", describe(error)))
    else:
        form.add_error(None, describe(error))


def _arms_field(arms: Mapping[str, Arm], ticked: list[str]) -> forms.Field:
    choices = [(name, f"{name}: {arm.description}") for name, arm in arms.items()]
    return forms.MultipleChoiceField(choices=choices, initial=ticked, widget=forms.CheckboxSelectMultiple)


class LaunchForm(forms.Form):
    models = forms.CharField(
        initial=", ".join(map(str, DEFAULTS.models)),
        help_text="With commas between: names from timm, prednet, crnn, crnn-small, trocr.",
    )
    seeds = forms.IntegerField(initial=DEFAULTS.seeds, help_text="Each arm runs once with each.")
    epochs = forms.IntegerField(required=False, help_text="Empty: what suits the model and mode.")
    image_size = forms.IntegerField(
        required=False, help_text="In pixels. Empty: the model's own. Text lines ignore it."
    )
    pretrained = forms.BooleanField(
        required=False,
        initial=DEFAULTS.pretrained,
        label="Start from pretrained weights",
        help_text="They are downloaded once.",
    )

    train: TrainSection
    transfers: list[tuple[TransferSettings, Dataset]] = []
    labelled_images: Dataset | None = None

    def __init__(self, dataset: Dataset, data: QueryDict | None = None) -> None:
        super().__init__(data, label_suffix="")
        for field in self.fields.values():
            if isinstance(field, forms.ModelChoiceField):
                field.queryset = frozen_datasets(dataset).exclude(hash=dataset.hash)

    def _take_datasets(self, given: dict[str, Any]) -> None:
        """Remove the values that are no keys of `[train]`."""

    def clean(self) -> None:
        if self.errors:
            return
        given = self.cleaned_data | {"models": model_names(self.cleaned_data["models"])}
        self._take_datasets(given)
        try:
            self.train = TrainSection.model_validate(given)
            check_transfers(self.train, [transfer for transfer, _ in self.transfers])
        except ValidationError as error:
            add_refusal(self, error)
        except ValueError as error:
            self.add_error("mode", str(error).partition(": ")[2])


class FineTuningForm(LaunchForm):
    mode = forms.ChoiceField(choices=MODES, initial=DEFAULTS.mode)
    batch_size = forms.IntegerField(
        required=False, help_text=f"Empty: {CLASSES.batch_size} images, or {CTC.batch_size} lines."
    )
    transfer_to = forms.ModelChoiceField(Dataset.objects.none(), required=False, empty_label="No transfer")
    transfer_mode = forms.ChoiceField(choices=MODES, initial=TransferSettings.model_fields["mode"].default)
    arms = _arms_field(PERCEP_ARMS, DEFAULTS.arms)

    field_order = "models mode seeds epochs batch_size image_size transfer_to transfer_mode arms".split()  # noqa: SIM905

    def __init__(self, dataset: Dataset, data: QueryDict | None = None) -> None:
        super().__init__(dataset, data)
        manifest = dataset.tables.manifest
        if manifest.task == "transcription" or not manifest.classes:
            self.initial["models"] = "crnn-small"

    def _take_datasets(self, given: dict[str, Any]) -> None:
        target, mode = given.pop("transfer_to"), given.pop("transfer_mode")
        self.transfers = [(TransferSettings(name=target.name[:80], mode=mode), target)] if target else []


class AlignmentForm(LaunchForm):
    models = forms.CharField(initial=str(DEFAULTS.models[0]), help_text="With commas between: names from timm.")
    epochs = forms.IntegerField(required=False, help_text="Empty: what suits each arm.")
    image_size = forms.IntegerField(required=False, help_text="In pixels. Empty: the model's own.")
    labelled = forms.ModelChoiceField(
        Dataset.objects.none(),
        required=False,
        label="Labelled images",
        empty_label="These stimuli",
        help_text="HumanGuideNet learns their classes, and gLocal keeps their neighbours.",
    )
    arms = _arms_field(TRIPLET_ARMS, DEFAULTS.suited_to("triplet", has_labelled=False).arms)

    field_order = ["models", "labelled", "seeds", "epochs", "image_size", "arms"]

    def _take_datasets(self, given: dict[str, Any]) -> None:
        self.labelled_images = given.pop("labelled")


def launch_form(dataset: Dataset, data: QueryDict | None = None) -> LaunchForm:
    return (AlignmentForm if dataset.tables.manifest.task in TRIPLET_TASKS else FineTuningForm)(dataset, data)
