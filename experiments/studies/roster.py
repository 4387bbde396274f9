"""Who took part, how it ended and what they are owed. It holds recruiter IDs, so it is no part of a dataset."""

from pathlib import Path
from typing import Any

from django.db.models import F

from experiments.datasets.tables import write_table
from experiments.studies.adaptive.staircase import threshold_of
from experiments.studies.endings import expire_idle
from experiments.studies.export import THRESHOLD_COLUMNS
from experiments.studies.models import Session, Study
from experiments.studies.performance import Sheet

COLUMNS = ("participant", "status", "condition", "late", "consent_version", "consented_at", "ended_at", "included")


def write_roster(path: Path, study: Study) -> None:
    expire_idle(study)
    questions = [question.name for question in study.task.questions]
    thresholds = [column.name for column in THRESHOLD_COLUMNS] * (study.task.sampling == "staircase")

    def row(session: Any) -> list[Any]:
        return [
            session.pseudonym if session.consented_at else "",
            *(getattr(session, column) for column in COLUMNS),
            session.responses.count(),
            None if session.status == Session.Status.ACTIVE else session.owed,
            "; ".join(flag["reason"] for flag in session.flags),
            *((threshold_of(Sheet(session)) or [None] * 3) if thresholds else ()),
            *((session.questionnaire or {}).get(name, "") for name in questions),
        ]

    sessions = study.sessions.filter(preview=False).annotate(owed=F("payment__amount")).order_by("pk")
    columns = [
        "pseudonym",
        *COLUMNS,
        "trials_stored",
        "owed",
        "flags",
        *thresholds,
        *(f"question_{name}" for name in questions),
    ]
    write_table(path, columns, map(row, sessions), simulated=study.simulated, encoding="utf-8-sig")
