"""Admitting only people whom Prolific has sent. Its token lasts two minutes, so it is traded for a lasting pass."""

from django.core import signing
from django.utils.crypto import constant_time_compare

from experiments.studies.models import Study
from experiments.studies.participation.refusal import Refusal
from experiments.studies.recruiters.prolific import PROLIFIC, vouched_for


def _pass(slug: str, participant: str) -> str:
    return signing.Signer(salt="admission").signature(f"{slug} {participant}")


def signed_study(slug: str) -> tuple[Study, str] | None:
    """With the parameter that carries the ID."""
    study = Study.objects.filter(slug=slug, pool_size__gt=0).exclude(signed_workspace="").first()
    return (study, PROLIFIC.parameter_among(study.task.id_parameters)) if study else None


def pass_for(study: Study, parameter: str, participant: str, token: str) -> str | None:
    is_sent = vouched_for(token, study.link, study.signed_workspace, parameter, participant)
    return _pass(study.slug, participant) if is_sent else None


def require_pass(study: Study, participant: str, given: str | None) -> None:
    if study.signed_workspace and not constant_time_compare(given or "", _pass(study.slug, participant)):
        raise Refusal(403, "This link has expired, or did not come from Prolific. Open the study from Prolific again.")
