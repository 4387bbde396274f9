"""The two steps of an import: the files, and then what their columns mean."""

import secrets
from typing import Any, get_args

from django import forms
from django.conf import settings
from django.http import QueryDict

from experiments.datasets.importing.mapping import Source
from experiments.datasets.importing.section import ANY_TASK, TASK_COLUMNS, FormatName, TaskName, values_by_column
from fechner.dashboard.pages import InProject
from training.runs.uploads import MAX_UPLOAD_BYTES, store_upload

UNUSED = "(not used)"
FORMATS = {
    "table": "A table, or files from jsPsych, PsychoPy or Mechanical Turk",
    "things": "THINGS triplets, without a header",
    "psych-omniglot": "The Psych-Omniglot CSV",
    "votes": "Vote counts",
}


class UploadForm(InProject):
    name = forms.CharField(max_length=80)
    task = forms.ChoiceField(choices=[(task, task) for task in get_args(TaskName)])
    format = forms.ChoiceField(
        choices=[
            *((name, FORMATS[name]) for name in get_args(FormatName)),
            ("fechner", "A dataset from another Fechner"),
        ]
    )
    responses = forms.FileField(required=False, label="Trials", help_text="One file, or a zip of many.")
    images = forms.FileField(required=False, help_text="A zip. Without it, stimuli are known only by name.")
    table = forms.FileField(
        required=False, label="Stimulus table", help_text="Optional: labels, texts, groups, splits."
    )
    items = forms.FileField(required=False, label="Item list", help_text="Only if the trials give stimuli as indices.")

    def clean(self) -> None:
        given = self.cleaned_data
        if not (given.get("responses") or (given.get("images") and given.get("format") != "fechner")):
            self.add_error("responses", "Choose a file of trials, a zip of images, or both.")
        if given.get("table") and not given.get("images"):
            self.add_error("images", "A stimulus table needs its images.")
        if sum(getattr(upload, "size", 0) for upload in given.values()) > MAX_UPLOAD_BYTES:
            self.add_error(
                None, f"An upload holds at most {MAX_UPLOAD_BYTES // 10**9} GB; use the command `import_data`."
            )

    def save(self) -> tuple[str, dict[str, Any]]:
        """The upload's folder, and a recipe whose paths all lie inside it."""
        given, folder, paths = self.cleaned_data, secrets.token_hex(8), {}
        for part in ("responses", "images", "table", "items"):
            if upload := given[part]:
                paths[part] = f"{part}/{store_upload(upload, settings.UPLOADS / folder / part).name}"
        recipe: dict[str, Any] = {"name": given["name"]}
        if given["format"] == "fechner":
            return folder, recipe | {"dataset": paths["responses"]}
        if "images" in paths:
            recipe["stimuli"] = {part: paths[part] for part in ("images", "table") if part in paths}
        if "responses" in paths:
            recipe["responses"] = {"file": paths["responses"], "task": given["task"], "format": given["format"]}
            recipe["responses"] |= {"items": paths["items"]} if "items" in paths else {}
        return folder, recipe


class Pairs(forms.CharField):
    widget = forms.Textarea(attrs={"rows": 2})

    def clean(self, value: Any) -> list[tuple[str, str]]:
        lines = [line.partition("=") for line in super().clean(value).splitlines() if line.strip()]
        if not all(sign for _, sign, _ in lines):
            raise forms.ValidationError("Each line needs an equals sign.")
        return [(left.strip(), right.strip()) for left, _, right in lines]


class MappingForm(forms.Form):
    rt_unit = forms.ChoiceField(
        required=False,
        label="RT unit",
        choices=[("", "As the file's kind implies"), ("ms", "Milliseconds"), ("s", "Seconds")],
    )
    index_base = forms.TypedChoiceField(
        required=False,
        label="Positions count from",
        coerce=int,
        empty_value=None,
        choices=[("", "As the values prove"), (0, "0"), (1, "1")],
    )
    where = Pairs(required=False, label="Only rows where", help_text="A line for each: column = value")
    answers = Pairs(required=False, label="Translate answers", help_text="A line for each, such as: f = same")

    def __init__(self, source: Source, data: QueryDict | None = None) -> None:
        section = source.section
        initial: dict[str, Any] = {"rt_unit": section.rt_unit, "index_base": section.index_base}
        initial |= {f"column_{name}": column or UNUSED for name, column in section.columns.items()}
        initial["where"] = "\n".join(f"{column} = {one}" for column, values in section.where.items() for one in values)
        initial["answers"] = "\n".join(f"{given} = {meant}" for given, meant in section.answers.items())
        super().__init__(data, initial=initial, label_suffix="")
        header = [column.strip() for column in source.sheet.header if column.strip()]
        self.names = (*TASK_COLUMNS[section.task], *ANY_TASK)
        for name in self.names:
            found = source.guesses.get(name, []) if name not in section.columns else []
            choices = [
                ("", f"Recognised: {found[0]}" if len(found) == 1 else "–"),
                (UNUSED, "Do not use"),
                *zip(header, header, strict=True),
            ]
            self.fields[f"column_{name}"] = forms.ChoiceField(choices=choices, required=False, label=name)
        self.order_fields([f"column_{name}" for name in self.names])

    def section_keys(self) -> dict[str, Any]:
        """For `[responses]`."""
        given = self.cleaned_data
        columns = {
            name: "" if column == UNUSED else column for name in self.names if (column := given[f"column_{name}"])
        }
        return {
            "index_base": given["index_base"],
            "where": values_by_column(given["where"]),
            "answers": dict(given["answers"]),
            "columns": columns,
            "rt_unit": given["rt_unit"] or None,
        }
