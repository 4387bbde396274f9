"""A researcher's own list of trials, in place of those that the task would plan."""

import random
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.sections import describe
from experiments.datasets.stimuli import StimulusSet
from experiments.datasets.tables import MISSING, Row, csv_text, parse_number, read_table
from experiments.studies.catalogue import Catalogue
from experiments.studies.perturbations import Perturbation
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Trial


def read_trial_list(path: Path, task: Task, shown: StimulusSet, catalogue: Catalogue) -> list[Trial]:
    rng = random.Random(0)
    trials = []
    for line, row in read_table(path, task.image_columns, ["perturbation", "level"]):
        try:
            images = [_listed(row[column], shown) for column in task.image_columns]
            trials.append(_perturbed(task.trial_of(images, catalogue, rng), row))
        except ValidationError as error:
            raise InputError(f"{path}, line {line}: {describe(error)}") from None
        except (LookupError, ValueError) as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not trials:
        raise InputError(f"{path}: lists no trials")
    return trials


def as_trial_list(trials: Sequence[Trial], task: Task, catalogue: Catalogue) -> str:
    """CSV that reads back as these trials. Empty if there are none."""
    rows = [
        [*(catalogue.stimuli[at].image for at in trial.images if at is not None), trial.perturbation, trial.level]
        for trial in trials
    ]
    return csv_text([[*task.image_columns, "perturbation", "level"], *rows]) if rows else ""


def _listed(name: str, shown: StimulusSet) -> int:
    if (position := shown.find(name)) is None:
        raise LookupError(f"{name!r} is not in the stimulus table")
    return position


def _perturbed(trial: Trial, row: Row) -> Trial:
    kind = row.get("perturbation", "").casefold()
    try:
        level = parse_number(row.get("level", ""))
    except ValueError:
        raise ValueError(f"the level {row['level']!r} is not a number") from None
    if kind in MISSING and not level:
        return trial
    if kind in MISSING or level is None:
        raise ValueError("a perturbation and its level go together")
    Perturbation.model_validate({"kind": kind, "levels": [level]})
    return trial._replace(perturbation=kind, level=level)
