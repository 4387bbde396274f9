"""Freezing a study's answers into a Psych dataset."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from django.conf import settings

from experiments.datasets import records
from experiments.datasets.errors import InputError
from experiments.datasets.folder import PsychDataset, Publication
from experiments.datasets.freeze import Edition, freeze
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.records import Column
from experiments.hosting.images import fetch_images
from experiments.studies.adaptive.staircase import TRIALS_AT_ONE_LEVEL, threshold_of
from experiments.studies.answers import Evidence
from experiments.studies.models import FrozenDesign, Session, Steering, Study
from experiments.studies.performance import Sheet
from experiments.studies.tasks.triplet import Triplet
from experiments.studies.trials import Trial

COLUMN_TYPES: dict[type, Any] = {bool: "boolean", int: "integer", float: "number"}


def _column_type(annotation: Any) -> Any:
    """Looks inside optional and constrained types."""
    while get_args(annotation):
        annotation = get_args(annotation)[0]
    return COLUMN_TYPES.get(annotation, "text")


DETAIL_COLUMNS = (
    Column("role", "text", "scored, practice, catch or repeat."),
    Column("offered", "text", "The classes that a naming trial offered, with bars between."),
    Column("stimulus_px", "integer", "Pictures were shrunk to at most this many pixels a side, and then perturbed."),
    *(
        Column(name, _column_type(field.annotation), field.description or "")
        for name, field in Evidence.model_fields.items()
    ),
)
SAMPLING_COLUMN = Column(
    "sampling",
    "text",
    "adaptive: chosen from earlier answers. random: held out, for evaluation. fallback: as planned, since no choice "
    "was ready. staircase: its level followed the person's answers.",
)
THRESHOLD_COLUMNS = (
    Column(
        "threshold", "number", "The person's level halfway between chance and their best. Empty if past the levels."
    ),
    Column("threshold_low", "number", "The low end of its 95% credible interval. Empty if past the levels."),
    Column("threshold_high", "number", "The high end."),
)
ADAPTIVE_COLUMNS = {"even": (), "adaptive": (SAMPLING_COLUMN,), "staircase": (SAMPLING_COLUMN, *THRESHOLD_COLUMNS)}


def require_exportable(study: Study) -> None:
    if not study.sessions.filter(included=True).exists():
        raise InputError(f"{study} has no completed and included session yet, so there is nothing to export")


def export_study(study: Study, version: int = 1, progress: Progress = unwatched) -> PsychDataset:
    """Sessions still in progress, previews and withdrawals stay out. All other trials go in, with a verdict."""
    require_exportable(study)
    task = study.task
    consented = study.sessions.filter(preview=False, consented_at__isnull=False).order_by("pk")
    sessions = list(consented.exclude(status__in=[Session.Status.ACTIVE, Session.Status.WITHDRAWN]))
    verdicts = Counter(_session_exclusion(session) or "included" for session in sessions)
    verdicts["withdrawn and erased"] = consented.filter(status=Session.Status.WITHDRAWN).count()
    verdicts["still in progress, and left out"] = consented.filter(status=Session.Status.ACTIVE).count()
    counts = "; ".join(f"{verdict}: {count:,}" for verdict, count in sorted(verdicts.items()) if count)
    notes = [*procedure_of(study), f"{verdicts.total():,} consented ({counts})."]

    notes += [f"The study stopped itself. {study.stopped}"] * bool(study.stopped)
    columns = (*DETAIL_COLUMNS, *ADAPTIVE_COLUMNS[task.sampling])
    table = records.TrialTable(
        task.task, task.image_columns, columns, _trials(sessions, progress), study.simulated, notes
    )
    edition = Edition(study.name, study.seed, version, task.rt_label, Publication.model_validate(study.publication))
    fetch_images(study.catalogue.stimuli)
    return freeze(edition, study.catalogue.stimuli, table, settings.IMAGE_STORE, settings.DATASETS, progress)


def procedure_of(study: Study) -> Iterator[str]:
    task = study.task
    yield (
        f"Each session had {task.practice_trials} practice, {task.trials_per_participant:,} scored, "
        f"{task.catch_count} catch and {task.repeat_count} repeated trials."
    )
    for name, design in task.by_condition.items():
        parts = [f"{design.fixation_ms} ms of fixation"]
        parts += [f"pictures for {design.exposure_ms} ms" if design.exposure_ms else "pictures until the answer"]
        parts += [f"a noise mask for {design.mask_ms} ms"] * bool(design.mask_ms)
        parts += [f"a deadline of {design.deadline_ms} ms"] * bool(design.deadline_ms)
        parts += [_at_levels(p.kind, p.levels) for p in design.perturbations]
        yield f"Trials{f' in the condition {name}' if name else ''} had {', '.join(parts)}."
    if listed := FrozenDesign.objects.values_list("trial_list", flat=True).get(study=study):
        levels = defaultdict(set)
        for row in csv.DictReader(io.StringIO(listed)):
            levels[row["perturbation"]].add(float(row["level"]))
        given = ", ".join(_at_levels(kind, sorted(levels[kind])) for kind in sorted(levels) if kind)
        yield f"The scored trials followed the researcher's list{f', which had {given}' * bool(given)}."
    if task.sampling == "staircase":
        yield f"QUEST+ set each person's level anew after every {TRIALS_AT_ONE_LEVEL} scored trials."
    elif task.sampling == "adaptive" and isinstance(task, Triplet):
        has_features = Steering.objects.filter(study=study, wants_features=False, features_error="").exists()
        prior = f", which was given the features of {task.start_from}" * bool(task.start_from and has_features)
        yield f"Triplets were chosen for what they would teach an embedding of the earlier answers{prior}."
        yield f"About {task.random_share:.0%} stayed random, and only those are in the test split."
    elif task.sampling == "adaptive":
        yield "Stimuli whose RT labels were least certain got more judgments."
    yield f"RTs had to lie between {task.rt_min_ms:g} and {task.rt_max_ms:g} ms."


def _at_levels(kind: str, levels: Iterable[float]) -> str:
    return f"{kind} at {'/'.join(f'{level:g}' for level in levels)}"


def _session_exclusion(session: Session) -> str:
    if session.included:
        return ""
    if session.status != Session.Status.COMPLETE:
        return "unfinished session"
    if session.overruled is False:
        return "session excluded by a researcher"
    return "session failed " + next(flag["rule"] for flag in session.flags if flag["excludes"])


def _trials(sessions: list[Session], progress: Progress) -> Iterator[records.Trial]:
    for number, session in enumerate(sessions, 1):
        yield from trials_of(Sheet(session))
        progress("Exporting sessions", number, len(sessions))


def _split_of(trial: Trial, task: Triplet, seed: int) -> str:
    """In an adaptive study. Practice has no mark, but may show a triplet of the random share."""
    mark = trial.sampling or (len(trial.judged) == 3 and task.first_marks([trial], seed)[0])
    return "test" if mark == "random" else "train"


def trials_of(sheet: Sheet) -> Iterator[records.Trial]:
    session = sheet.session
    task, pseudonym, excluded = session.task, session.pseudonym, _session_exclusion(session)
    threshold, added = threshold_of(sheet) or (None,) * 3, len(ADAPTIVE_COLUMNS[task.sampling])
    for index, (trial, response, rt_ms, score, evidence, unusable) in sheet.outcomes.items():
        choices = task.choices(trial)
        details = (trial.role, "|".join(trial.choices), task.stimulus_px, *vars(evidence).values())
        yield records.Trial(
            participant=pseudonym,
            number=index + 1,
            images=trial.images,
            judged=trial.judged,
            expected=trial.expected,
            response=response,
            correct=score,
            rt_ms=rt_ms,
            excluded=excluded or unusable,
            condition=session.condition,
            perturbation=trial.perturbation,
            level=trial.level if trial.perturbation else None,
            kind=task.kind_of(trial),
            chance=1 / len(choices) if choices else 0,
            split=_split_of(trial, task, session.study.seed) if isinstance(task, Triplet) and added else "",
            details=(*details, *(trial.sampling, *threshold)[:added]) if added else details,
            sampling=trial.sampling,
        )
