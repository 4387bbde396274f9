"""Who took part, how it ended and what they are owed. It holds recruiter IDs, so it is no part of a dataset."""

from pathlib import Path

from django.db.models import F

from experiments.datasets.tables import write_table
from experiments.studies.models import Study

COLUMNS = ("participant", "status", "condition", "late", "consent_version", "consented_at", "ended_at", "included")


def write_roster(path: Path, study: Study) -> None:
    questions = [question.name for question in study.task.questions]
    rows = (
        [
            session.pseudonym if session.consented_at else "",
            *(getattr(session, column) for column in COLUMNS),
            session.owed,
            "; ".join(flag["reason"] for flag in session.flags),
            *((session.questionnaire or {}).get(name, "") for name in questions),
        ]
        for session in study.sessions.filter(preview=False).annotate(owed=F("payment__amount")).order_by("pk")
    )
    write_table(path, ["pseudonym", *COLUMNS, "owed", "flags", *questions], rows, simulated=study.simulated)
