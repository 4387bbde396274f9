"""Freezing a study's answers into a Psych dataset."""

from collections import Counter
from collections.abc import Iterator

from django.conf import settings

from experiments.datasets import records
from experiments.datasets.errors import InputError
from experiments.datasets.folder import PsychDataset
from experiments.datasets.freeze import freeze
from experiments.datasets.progress import Progress, unwatched
from experiments.studies.answers import Evidence
from experiments.studies.models import Session, Study
from experiments.studies.performance import Sheet

DESIGN_COLUMNS = ("role", "condition", "perturbation", "level", "target", "choices")


def require_exportable(study: Study) -> None:
    if not study.sessions.filter(included=True).exists():
        raise InputError(f"{study} has no completed and included session yet, so there is nothing to export")


def export_study(study: Study, progress: Progress = unwatched) -> PsychDataset:
    """Sessions still in progress, previews and withdrawals stay out. All other trials go in, with a verdict."""
    require_exportable(study)
    sessions = list(
        study.sessions.filter(preview=False, consented_at__isnull=False)
        .exclude(status__in=[Session.Status.ACTIVE, Session.Status.WITHDRAWN])
        .order_by("pk")
    )
    verdicts = Counter(_session_exclusion(session) or "included" for session in sessions)
    table = records.TrialTable(
        study.task.task,
        study.task.image_columns,
        [*DESIGN_COLUMNS, *Evidence.model_fields],
        _trials(study, sessions, progress),
        study.simulated,
        ["Sessions: " + "; ".join(f"{verdict}: {count:,}" for verdict, count in sorted(verdicts.items())) + "."],
    )
    return freeze(
        study.name,
        study.catalogue.stimuli,
        table,
        seed=study.seed,
        store=settings.IMAGE_STORE,
        datasets=settings.DATASETS,
        rt_label=study.task.rt_label,
        progress=progress,
    )


def _session_exclusion(session: Session) -> str:
    if session.included:
        return ""
    if session.status != Session.Status.COMPLETE:
        return "unfinished session"
    if session.overruled is False:
        return "session excluded by a researcher"
    return "session failed " + next(flag["rule"] for flag in session.flags if flag["excludes"])


def _trials(study: Study, sessions: list[Session], progress: Progress) -> Iterator[records.Trial]:
    stimuli = study.catalogue.stimuli
    for number, session in enumerate(sessions, 1):
        task, excluded = session.task, _session_exclusion(session)
        for index, outcome in Sheet(session).outcomes.items():
            trial = outcome.trial
            level = trial.level if trial.perturbation else None
            target = "" if trial.target is None else stimuli[trial.target].image
            design = (trial.role, session.condition, trial.perturbation, level, target, "|".join(trial.choices))
            yield records.Trial(
                participant=session.pseudonym,
                number=index + 1,
                images=trial.images,
                judged=trial.judged,
                expected=trial.expected,
                response=outcome.response,
                correct=outcome.score,
                rt_ms=outcome.rt_ms,
                excluded=excluded or outcome.excluded,
                context=f"{session.condition} {trial.perturbation} {level} {task.kind_of(trial)}",
                details=[*design, *(int(v) if type(v) is bool else v for v in vars(outcome.evidence).values())],
            )
        progress("Exporting sessions", number, len(sessions))
