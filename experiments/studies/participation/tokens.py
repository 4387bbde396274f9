"""Signed tokens stand in for cookies, which browsers often block on the way from a recruiter."""

from functools import lru_cache
from typing import Literal, NamedTuple

from django.core import signing

from experiments.studies.models import Session, Study
from experiments.studies.participation.refusal import Refusal

# Picture addresses turn up in proxies' logs, so theirs is a token that can do nothing else.
Purpose = Literal["session", "pictures"]


class Bearer(NamedTuple):
    session_id: int
    nonce: str
    """Tells sessions apart that got the same id, as after restoring a backup."""


def issue(session: Session, purpose: Purpose = "session") -> str:
    return signing.Signer(salt=purpose, sep=".").sign(f"{session.pk}-{session.nonce}")


@lru_cache(maxsize=20_000)
def bearer_of(token: str, purpose: Purpose = "session") -> Bearer:
    try:
        session_id, nonce = signing.Signer(salt=purpose, sep=".").unsign(token).split("-")
    except signing.BadSignature:
        raise Refusal(401, "the token is missing or wrong") from None
    return Bearer(int(session_id), nonce)


def session_of(bearer: Bearer) -> Session:
    try:
        return Session.objects.select_related("study").get(pk=bearer.session_id, nonce=bearer.nonce)
    except Session.DoesNotExist:
        raise Refusal(401, "this token's session does not exist") from None


def preview_key(study: Study) -> str:
    return signing.Signer(salt="preview").signature(study.slug)
