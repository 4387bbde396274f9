"""The form for a study's design. Its fields, defaults and checks are those of the experiment file's `[study]`."""

import json
import re
from typing import Any, Literal, get_args, get_origin

import tomli_w
from django import forms
from django.http import QueryDict

from experiments.datasets.errors import InputError
from experiments.datasets.sections import parse_text
from experiments.studies.design_file import DesignFile
from experiments.studies.perturbations import MAX_LEVELS
from experiments.studies.tasks import TASKS, parse_design
from fechner.dashboard.pages import Form

GROUPS = {
    "Task": {
        "variant": "Choose the one that is a",
        "references": "References",
        "candidates": "Candidates",
        "none_share": "Share of trials where none fits",
        "same_share": "Share of same pairs",
        "shared_share": "Share of repeated triplets",
        "max_choices": "Most classes offered",
    },
    "Size and pay": {
        "judgments_per_stimulus": "Judgments of each image",
        "trials_per_participant": "Trials for each person",
        "reward": "Reward for a session",
    },
    "Adapting": {
        "sampling": "Trials are chosen",
        "random_share": "Share of triplets that stays random",
        "target_reliability": "Stop at this reliability of RTs",
        "budget": "Stop at this sum of rewards",
    },
    "A trial": {
        "stimulus_px": "Picture size (pixels)",
        "fixation_ms": "Fixation (ms)",
        "exposure_ms": "Exposure (ms; 0 until the answer)",
        "mask_ms": "Mask (ms)",
        "deadline_ms": "Deadline (ms; 0 for none)",
        "gap_ms": "Gap between trials (ms)",
        "blur": "Blur levels (SD in pixels)",
        "noise": "Noise levels (SD, 0 to 1)",
        "contrast": "Contrast levels (0 to 1)",
        "feedback": "Say whether each answer was right",
    },
    "A session": {
        "practice_trials": "Practice trials",
        "practice_pass": "Share needed to pass practice",
        "catch_trials": "Catch trials",
        "block_size": "Trials between breaks",
        "devices": "Devices",
        "inputs": "Ways to answer",
        "fullscreen": "Ask for full screen",
        "calibrate": "Measure the screen with a card",
    },
    "What people read": {
        "title": "Title",
        "prompt": "Question on each trial",
        "consent": "Consent",
        "instructions": "Instructions",
        "debrief": "Debrief",
        "questions": "Questions before the task",
    },
}
LABELS = {key: label for group in GROUPS.values() for key, label in group.items()}
WORDS = ("title", "prompt", "consent", "instructions", "debrief")
CHOICES = {
    "even": "Evenly, beforehand",
    "adaptive": "Adaptively, from earlier people's answers",
    "staircase": "By a staircase over one set of levels",
}
WITHOUT_DEFAULT = ("target_reliability", "budget")
USUAL = {name: parse_design({"task": name}) for name in TASKS}


class Levels(forms.CharField):
    def clean(self, value: Any) -> list[float]:
        typed = re.split(r"[\s;]+|,(?!\d)", super().clean(value))
        if any("," in level for level in typed):
            raise forms.ValidationError("Write decimals with a point, and a space between levels.")
        return [forms.FloatField().clean(level) for level in typed if level]


def _field_for(key: str) -> forms.Field:
    options: dict[str, Any] = {"label": LABELS[key], "required": False}
    if key in MAX_LEVELS:
        return Levels(**options)
    if key in ("title", "prompt"):
        return forms.CharField(**options)
    if key in (*WORDS, "questions"):
        hints = {
            "consent": "Write your own, with your contact details and ethics approval.",
            "questions": "One on each line. For choices: Which hand do you write with? | Left | Right",
        }
        return forms.CharField(widget=forms.Textarea({"rows": 4}), help_text=hints.get(key, ""), **options)
    kind = next(task.model_fields[key].annotation for task in TASKS.values() if key in task.model_fields)
    if get_origin(kind) is list:
        choices = [(name, name) for name in get_args(get_args(kind)[0])]
        return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, label=LABELS[key])
    if get_origin(kind) is Literal:
        return forms.ChoiceField(choices=[(name, CHOICES.get(name, name)) for name in get_args(kind)], **options)
    if key in WITHOUT_DEFAULT:
        return forms.FloatField(**options)
    return {bool: forms.BooleanField, float: forms.FloatField}.get(kind, forms.IntegerField)(**options)  # type: ignore[arg-type]


def _plain_questions(text: str) -> list[dict[str, Any]]:
    lines = [[part.strip() for part in line.split("|")] for line in text.splitlines() if line.strip()]
    return [
        {"name": f"q{number}", "text": question} | ({"choices": choices} if choices else {})
        for number, (question, *choices) in enumerate(lines, 1)
    ]


def _as_fields(study: dict[str, Any]) -> dict[str, Any]:
    """What no field can hold goes into `more`, so that saving the form loses nothing."""
    rest, usual = dict(study), USUAL[study["task"]]
    fields = {"task": rest.pop("task"), "devices": usual.devices, "inputs": usual.inputs}
    wording = dict(rest.pop("wording", {}))
    fields |= {key: wording.pop(key) for key in WORDS if wording.get(key)}
    perturbations = rest.get("perturbations", [])
    if [one["kind"] for one in perturbations] == [
        kind for kind in MAX_LEVELS if kind in [p["kind"] for p in perturbations]
    ]:
        fields |= {one["kind"]: " ".join(map(str, one["levels"])) for one in rest.pop("perturbations", [])}
    lines = "\n".join(" | ".join([one["text"], *one.get("choices", ())]) for one in rest.get("questions", []))
    if _plain_questions(lines) == rest.get("questions"):
        fields["questions"] = lines
        del rest["questions"]
    fields |= {key: rest.pop(key) for key in LABELS.keys() & rest.keys() - {"questions"}}
    return fields | {"more": tomli_w.dumps(rest | ({"wording": wording} if wording else {}), multiline_strings=True)}


class DesignForm(Form):
    name = forms.CharField(max_length=80)
    task = forms.ChoiceField(choices=[(name, task.title) for name, task in TASKS.items()])
    more = forms.CharField(
        required=False,
        max_length=500_000,
        label="More settings",
        widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
        help_text="Any other keys of [study], such as conditions or quality rules, in TOML.",
    )

    def __init__(self, design: DesignFile, data: QueryDict | None = None) -> None:
        super().__init__(data, initial=_as_fields(design.study) | {"name": design.name})
        self._design = design
        for key in LABELS:
            field = self.fields[key] = _field_for(key)
            tasks = [name for name, task in TASKS.items() if key in task.model_fields]
            if len(tasks) in range(1, len(TASKS)):
                field.widget.attrs["data-kinds"] = " ".join(tasks)
            defaults = {name: USUAL[name].words[key] for name in TASKS} if key in WORDS else {}
            if isinstance(field, forms.IntegerField) and key not in WITHOUT_DEFAULT:
                defaults = {name: _shown(getattr(USUAL[name], key)) for name in tasks}
            if defaults:
                field.widget.attrs["data-defaults"] = json.dumps(defaults)

    @property
    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        extra = {"Task": ["name", "task"]}
        return [(title, [self[key] for key in (*extra.get(title, ()), *keys)]) for title, keys in GROUPS.items()]

    def design(self) -> DesignFile:
        """An empty field means the task's default."""
        given = {
            key: value.replace("\r\n", "\n") if isinstance(value, str) else value
            for key, value in self.valid_data().items()
        }
        usual, more = USUAL[given["task"]], parse_text(given["more"], "More settings")
        if more.keys() == {"study"} and isinstance(more["study"], dict):  # as pasted from an experiment file
            more = more["study"]
        study = {"task": given["task"]}
        for key in (key for key in LABELS if key in type(usual).model_fields and key != "questions"):
            is_number = isinstance(self.fields[key], forms.IntegerField)
            if given[key] is not None and (is_number or given[key] not in ("", getattr(usual, key))):
                study[key] = given[key]
        nested = {
            "perturbations": [{"kind": kind, "levels": given[kind]} for kind in MAX_LEVELS if given[kind]],
            "questions": _plain_questions(given["questions"]),
        }
        study |= {key: value for key, value in nested.items() if value}
        if twice := study.keys() & more.keys():
            raise InputError(f"More settings: {twice.pop()!r} is set in a field above too.")
        if (words := {key: given[key] for key in WORDS if given[key]}) and isinstance(more.get("wording", {}), dict):
            more["wording"] = more.get("wording", {}) | words
        try:
            return DesignFile.checked(self._design.stored | {"name": given["name"], "study": study | more})
        except InputError as error:
            key, _, reason = str(error).removeprefix("study.").partition(": ")
            raise InputError(f"{LABELS[key]}: {reason}" if key in LABELS else str(error)) from None


def _shown(default: float | None) -> str:
    return "5% of the trials" if default is None else f"{default:g}"
