"""The code and the address that each exit gives. Unlike the design, they can change while a study runs."""

from typing import Any

from experiments.datasets.errors import InputError
from experiments.projects.log import Kind, log
from experiments.studies.design import Exit
from experiments.studies.models import Session, Study
from experiments.studies.recruiters import RECRUITERS
from experiments.studies.recruiters.link import ID_PLACEHOLDER, filled


def own_url(study: Study, exit: str) -> str:
    return study.urls.get(exit, study.task.exits.get(exit, Exit()).url) or ""


def return_url(session: Session, exit: str) -> str | None:
    study = session.study
    template = own_url(study, exit) or (RECRUITERS[study.recruiter].usual_url if study.recruiter else "")
    if not template or (session.status == Session.Status.WITHDRAWN and ID_PLACEHOLDER.search(template)):
        return None
    return filled(template, study.codes[exit], session.participant)


def set_recruiter(study: Study, recruiter: str, exits: dict[str, Exit], workspace: str, by: Any) -> None:
    """With a `workspace`, only people whom Prolific vouches for can take part."""
    codes = {exit: exits[exit].code or code for exit, code in study.codes.items()}
    if any("://" in code for code in codes.values()):
        raise InputError("A code holds an address. Paste that under Address to return to, or keep only its code.")
    if sum(code == codes["complete"] for code in codes.values()) > 1:
        raise InputError("Only people who complete the study may get its completion code.")
    Study.objects.filter(pk=study.pk).update(
        recruiter=recruiter,
        codes=codes,
        urls={exit: given.url or "" for exit, given in exits.items()},
        signed_workspace=workspace if recruiter == "prolific" else "",
    )
    log(study.project_id, by, Kind.RECRUITED, f"Set the links and codes of {study} for {RECRUITERS[recruiter].title}.")
