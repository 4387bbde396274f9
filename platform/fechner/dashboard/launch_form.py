"""The form for a sweep. Its defaults and its checks are those of the experiment file's `[train]`."""

import re
from typing import Any, get_args

from django import forms
from django.http import QueryDict
from pydantic import ValidationError

from experiments.datasets.sections import describe
from training.engine.arms import ARMS
from training.engine.config import Mode, TrainSection, TransferSettings, check_transfers
from training.engine.defaults import CLASSES, CTC
from training.runs.models import Dataset

DEFAULTS = TrainSection()
MODE_NAMES = {
    "full": "Full: train the whole network",
    "lora": "LoRA: train small adapters (less memory)",
    "head": "Head: train only the head (quick)",
}
MODES = [(mode, MODE_NAMES[mode]) for mode in get_args(Mode)]


class LaunchForm(forms.Form):
    models = forms.CharField(
        initial=", ".join(map(str, DEFAULTS.models)),
        help_text="With commas between: names from timm, prednet, crnn, crnn-small, trocr.",
    )
    mode = forms.ChoiceField(choices=MODES, initial=DEFAULTS.mode)
    seeds = forms.IntegerField(initial=DEFAULTS.seeds, help_text="Each arm runs once with each.")
    epochs = forms.IntegerField(required=False, help_text="Empty: what suits the model and mode.")
    batch_size = forms.IntegerField(
        required=False, help_text=f"Empty: {CLASSES.batch_size} images, or {CTC.batch_size} lines."
    )
    image_size = forms.IntegerField(
        required=False, help_text="In pixels. Empty: the model's own. Text lines ignore it."
    )
    transfer_to = forms.ModelChoiceField(Dataset.objects.none(), required=False, empty_label="No transfer")
    transfer_mode = forms.ChoiceField(choices=MODES, initial=TransferSettings.model_fields["mode"].default)
    arms = forms.MultipleChoiceField(
        choices=[(name, f"{name}: {arm.description}") for name, arm in ARMS.items()],
        initial=DEFAULTS.arms,
        widget=forms.CheckboxSelectMultiple,
    )
    pretrained = forms.BooleanField(
        required=False,
        initial=DEFAULTS.pretrained,
        label="Start from pretrained weights",
        help_text="They are downloaded once.",
    )

    train: TrainSection
    transfers: list[tuple[TransferSettings, Dataset]]

    def __init__(self, dataset: Dataset, data: QueryDict | None = None) -> None:
        super().__init__(data, label_suffix="")
        manifest = dataset.frozen.manifest
        if manifest.task == "transcription" or not manifest.classes:
            self.initial["models"] = "crnn-small"
        field: Any = self.fields["transfer_to"]
        field.queryset = Dataset.objects.filter(status=Dataset.Status.DONE).exclude(hash=dataset.hash).order_by("-pk")

    def clean(self) -> None:
        if self.errors:
            return
        given = dict(self.cleaned_data)
        target, mode = given.pop("transfer_to"), given.pop("transfer_mode")
        given["models"] = given["models"].replace(",", " ").split()
        self.transfers = [(TransferSettings(name=target.name[:80], mode=mode), target)] if target else []
        try:
            self.train = TrainSection.model_validate(given)
            check_transfers(self.train, [transfer for transfer, _ in self.transfers])
        except ValidationError as error:
            field, *_ = error.errors()[0]["loc"] or ["mode"]
            self.add_error(str(field), re.sub(r"^[\w.\[\]]+: ", "", describe(error)))
        except ValueError as error:
            self.add_error("mode", str(error).partition(": ")[2])
