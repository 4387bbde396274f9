"""A design as the dashboard keeps it, and as the experiment file that it came from or can become."""

import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Self

import tomli_w
from django.conf import settings
from pydantic import ValidationError, model_validator

from experiments.datasets.errors import InputError
from experiments.datasets.folder import Publication
from experiments.datasets.image_names import ImageNames
from experiments.datasets.images import ENDINGS
from experiments.datasets.records import Stimulus
from experiments.datasets.sections import Name, Section, Seed, describe, parse_file
from experiments.datasets.stimuli import Shares, StimulusSet
from experiments.datasets.tables import csv_text
from experiments.hosting.images import fetch_images
from experiments.studies.models import FrozenDesign, Study
from experiments.studies.opening import Draft, draft_study
from experiments.studies.tasks import parse_design
from experiments.studies.tasks.base import Task

EXPERIMENT, TRIAL_LIST, TABLE, IMAGES = "experiment.toml", "trials.csv", "stimuli.csv", "images"
LATER_SECTIONS = ("train", "transfer", "evaluate", "counterparts")


class DesignFile(Section):
    """It names no file, so that nothing in it can make the server read its own."""

    name: Name
    seed: Seed = 0
    stimuli: Shares = Shares()
    study: dict[str, Any] = {"task": "2afc"}
    publication: Publication = Publication()

    @model_validator(mode="after")
    def _sound_study(self) -> Self:
        if "trial_list" in self.study:
            raise ValueError("study.trial_list: in the dashboard, a trial list is uploaded")
        try:
            parse_design(self.study)
        except ValidationError as error:
            raise ValueError(f"study.{describe(error)}" if error.errors()[0]["loc"] else describe(error)) from None
        return self

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(describe(error)) from None

    @property
    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True) | {"study": self.study}

    def drafted(self, stimuli: Sequence[Stimulus], trial_list: str) -> Draft:
        """Checked against these stimuli. `trial_list` is CSV, or empty."""
        names = [stimulus.image for stimulus in stimuli]
        shown = StimulusSet(
            list(stimuli), ImageNames(names if trial_list else ()), {n: at for at, n in enumerate(names)}
        )
        if not trial_list:
            return draft_study(parse_design(self.study), self.stimuli, shown, self.seed)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder).resolve() / TRIAL_LIST).write_text(trial_list, encoding="utf-8")
            try:
                return draft_study(parse_design(self.study | {"trial_list": path}), self.stimuli, shown, self.seed)
            except InputError as error:
                raise InputError(str(error).replace(str(path), "The trial list")) from None

    def as_toml(self, *, has_trial_list: bool) -> str:
        stored = self.stored
        stimuli = {"images": IMAGES, "table": TABLE} | stored.pop("stimuli", {})
        study = stored.pop("study") | ({"trial_list": TRIAL_LIST} if has_trial_list else {})
        return tomli_w.dumps(stored | {"stimuli": stimuli, "study": study}, multiline_strings=True)

    def write_bundle(self, stimuli: Sequence[Stimulus], trial_list: str, path: Path) -> None:
        """A zip that `run_experiment` runs once it is unpacked."""
        columns = ("image", "label", "text", "group", "split")
        table = csv_text([columns, *([getattr(s, column) for column in columns] for s in stimuli)])
        fetch_images(stimuli)
        with zipfile.ZipFile(path, "w") as bundle:
            bundle.writestr(EXPERIMENT, self.as_toml(has_trial_list=bool(trial_list)))
            bundle.writestr(TABLE, table)
            if trial_list:
                bundle.writestr(TRIAL_LIST, trial_list)
            for stimulus in stimuli:
                bundle.write(settings.IMAGE_STORE / stimulus.file, f"{IMAGES}/{_inner_path(stimulus)}")


def _inner_path(stimulus: Stimulus) -> str:
    """A table may have named an image without its ending, or by a path that leads elsewhere."""
    path = "/".join(part for part in stimulus.image.replace("\\", "/").split("/") if part.strip("."))
    return path if Path(path).suffix.lower() in ENDINGS else path + Path(stimulus.file).suffix


def read_design(file: IO[bytes], origin: str, *, has_trial_list: bool) -> tuple[DesignFile, list[str]]:
    """From an uploaded experiment file. Also the sections that were left out, since they come after a study."""
    given = parse_file(file, origin)
    if not isinstance(given.get("study"), dict):
        raise InputError(f"{origin}: has no [study] section")
    if given["study"].pop("trial_list", None) and not has_trial_list:
        raise InputError(f"{origin}: names a trial list; upload that too")
    if isinstance(stimuli := given.get("stimuli"), dict):
        given["stimuli"] = {key: value for key, value in stimuli.items() if key not in ("images", "table")}
    left_out = [section for section in LATER_SECTIONS if given.pop(section, None) is not None]
    try:
        return DesignFile.checked(given), left_out
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def design_of(study: Study) -> tuple[DesignFile, str]:
    """With its trial list. Only what differs from the task's defaults is spelled out."""
    task = study.task
    usual: Task = parse_design({"task": task.task})
    ours, theirs = (d.model_dump(mode="json", exclude_none=True) | {"wording": d.words} for d in (task, usual))
    chosen = {"task": task.task, "trials_per_participant": task.trials_per_participant} | _differences(ours, theirs)
    given = {"name": study.name, "seed": study.seed, "study": chosen, "publication": study.publication}
    return DesignFile.checked(given), FrozenDesign.objects.values_list("trial_list", flat=True).get(study=study)


def _differences(ours: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _differences(value, usual[key]) if isinstance(value, dict) and key in usual else value
        for key, value in ours.items()
        if value != usual.get(key)
    }
