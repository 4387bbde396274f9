"""The form for a sweep. Its defaults and its checks are those of the experiment file's `[train]`."""

from typing import Any, get_args

from django import forms
from django.http import QueryDict
from pydantic import ValidationError

from experiments.datasets.sections import describe
from training.engine.arms import ARMS
from training.engine.config import DEFAULT_EPOCHS, Mode, TrainSection, TransferSettings, check_transfers
from training.runs.models import Dataset

DEFAULTS = TrainSection()
MODE_NAMES = {"full": "Full: train the whole network", "head": "Head: train only the last layer (quick)"}
MODES = [(mode, MODE_NAMES[mode]) for mode in get_args(Mode)]


class LaunchForm(forms.Form):
    models = forms.CharField(initial=", ".join(DEFAULTS.models), help_text="Names from timm, with commas between.")
    mode = forms.ChoiceField(choices=MODES, initial=DEFAULTS.mode)
    seeds = forms.IntegerField(initial=DEFAULTS.seeds, help_text="Each arm runs once with each.")
    epochs = forms.IntegerField(
        required=False,
        help_text="Empty: " + ", ".join(f"{count} for {mode}" for mode, count in DEFAULT_EPOCHS.items()) + ".",
    )
    batch_size = forms.IntegerField(initial=DEFAULTS.batch_size)
    image_size = forms.IntegerField(required=False, help_text="In pixels. Empty: the model's own. Smaller is quicker.")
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
            self.add_error(str(error.errors()[0]["loc"][0]), describe(error).partition(": ")[2])
        except ValueError as error:
            self.add_error("mode", str(error).partition(": ")[2])
