"""Making a study: its splits, its frozen design, and the pool of trials that fills its quota."""

import json
import random
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Model

from experiments.datasets import records
from experiments.datasets.errors import InputError
from experiments.datasets.folder import Publication
from experiments.datasets.sections import fingerprint
from experiments.datasets.stimuli import Shares, StimulusSet
from experiments.hosting.images import put_images
from experiments.hosting.locks import alone
from experiments.projects.models import Project, default_project
from experiments.studies.catalogue import Catalogue
from experiments.studies.design import EXITS, Exit
from experiments.studies.models import STIMULUS_FIELDS, FrozenDesign, PoolTrial, Steering, Stimulus, Study
from experiments.studies.planning import plan_pool, plan_practice
from experiments.studies.tasks import parse_design
from experiments.studies.tasks.base import Task
from experiments.studies.trial_list import as_trial_list, read_trial_list
from experiments.studies.trials import Trial

MAX_JUDGMENTS = 10_000_000
ROWS_PER_TRANSACTION = 5000
# These change how a study is run, not what it asks, so changing them does not make a new study.
OPERATING_KEYS = {"max_active_sessions"}
_described = attrgetter(*STIMULUS_FIELDS)
_identifying = attrgetter("image", "file", "label", "text", "group", "split")


@dataclass(frozen=True)
class Draft:
    """A design that has been checked against its stimuli."""

    task: Task
    seed: int
    catalogue: Catalogue
    listed: list[Trial]

    @property
    def stimuli(self) -> list[records.Stimulus]:
        return list(self.catalogue.stimuli)


def draft_study(
    task: Task, section: Shares, shown: StimulusSet, seed: int, added: Sequence[records.Stimulus] = ()
) -> Draft:
    """`added` stimuli have their split, and do not change that of the others."""
    catalogue = Catalogue([*section.split(shown.stimuli, seed, task.classmates), *added])
    task.check(catalogue)
    listed = read_trial_list(task.trial_list, task, shown, catalogue) if task.trial_list else []
    judgments = len(listed or catalogue.stimuli) * task.judgments_per_stimulus * len(task.by_condition)
    if judgments > MAX_JUDGMENTS:
        raise InputError(
            f"study.judgments_per_stimulus: {judgments:,} judgments are over the limit of {MAX_JUDGMENTS:,}"
        )
    return Draft(_fit_to_small_set(task, catalogue, listed), seed, catalogue, listed)


def _fit_to_small_set(task: Task, catalogue: Catalogue, listed: list[Trial]) -> Task:
    """Unless the researcher chose a length, nobody gets a question twice, and some are left over for practice."""
    pairs_vary = not listed and len(task.image_columns) > 1 and task.task != "matching"
    questions = len(listed or catalogue.stimuli)
    most = max(1, questions // 2, questions - task.practice_trials * task.practice_attempts)
    if pairs_vary or "trials_per_participant" in task.model_fields_set or task.trials_per_participant <= most:
        return task
    return parse_design(task.model_dump(exclude_unset=True) | {"task": task.task, "trials_per_participant": most})


def open_study(
    name: str,
    draft: Draft,
    *,
    simulated_people: int | None = None,
    publication: Publication | None = None,
    project: Project | None = None,
    origin: str = "",
) -> Study:
    """Make the study, or find the project's one that was made from the same name, design, stimuli and origin."""
    task = draft.task
    ignored = {"trial_list", *OPERATING_KEYS, *(() if simulated_people else ("simulation",))}
    design = task.model_dump(mode="json", exclude=ignored, exclude_unset=True)
    identity = fingerprint(
        name, draft.seed, simulated_people, design, draft.listed, list(map(_identifying, draft.stimuli))
    )
    study, _ = Study.objects.get_or_create(
        project=project or default_project(),
        fingerprint=fingerprint(identity, origin) if origin else identity,
        defaults={
            "name": name,
            "seed": draft.seed,
            "simulated": simulated_people is not None,
            "pool_size": 0,
            "codes": {exit: task.exits.get(exit, Exit()).code or secrets.token_hex(4).upper() for exit in EXITS},
        },
    )
    with alone("opening"):
        study.refresh_from_db()
        if not study.pool_size:
            _fill(study, draft)
    if "max_active_sessions" in task.model_fields_set:
        study.max_active_sessions = task.max_active_sessions
        study.save(update_fields=["max_active_sessions"])
    if publication and (stated := publication.model_dump(exclude_defaults=True)) != study.publication:
        Study.objects.filter(pk=study.pk).update(publication=stated, revision=F("revision") + 1)
        study.refresh_from_db()
    return study


def _fill(study: Study, draft: Draft) -> None:
    """In short transactions, so that running studies are not held up. `pool_size` is set last."""
    task, rng = draft.task, random.Random(draft.seed)
    put_images(draft.stimuli)
    for model in (PoolTrial, Stimulus, FrozenDesign, Steering):  # left by an interrupted attempt
        model.objects.filter(study=study).delete()
    FrozenDesign.objects.create(
        study=study,
        settings=task.model_dump(mode="json", exclude={"trial_list"}) | {"wording": task.words},
        practice_bank=plan_practice(task, draft.catalogue, draft.listed, rng),
        trial_list=as_trial_list(draft.listed, task, draft.catalogue),
    )
    stimuli = ((study.pk, at, *_described(stimulus)) for at, stimulus in enumerate(draft.stimuli))
    _insert(Stimulus, ["study_id", "position", *STIMULUS_FIELDS], stimuli)
    pool = (
        (study.pk, condition, 0, json.dumps(trial))
        for condition, design in task.by_condition.items()
        for trial in plan_pool(design, draft.catalogue, draft.listed, rng, draft.seed)
    )
    study.pool_size = _insert(PoolTrial, ["study_id", "condition", "misses", "trial"], pool)
    if connection.vendor == "postgresql":  # or it plans the first leases as if the table were still small
        connection.cursor().execute(f"ANALYZE {PoolTrial._meta.db_table}")
    if task.sampling == "adaptive":
        study.max_active_sessions = study.wave
    with transaction.atomic():
        if task.is_steered:
            Steering.objects.create(study=study, wants_features=bool(task.features_from))
        study.save(update_fields=["pool_size", "max_active_sessions"])


def _insert(model: type[Model], columns: list[str], rows: Iterator[tuple[Any, ...]]) -> int:
    """Several times faster than `bulk_create`. Returns the number of rows."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    sql = f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({', '.join(['%s'] * len(columns))})"
    inserted = 0
    while some := list(islice(rows, ROWS_PER_TRANSACTION)):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(sql, some)
        inserted += len(some)
    return inserted
