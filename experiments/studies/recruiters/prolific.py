"""Prolific's links, and its signed study URL. experiments/payments has its API."""

import threading
import time
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from experiments.studies.participation.refusal import Refusal
from experiments.studies.recruiters.link import Recruiter

PROLIFIC = Recruiter(
    "Prolific",
    "PROLIFIC_PID",
    "{{%PROLIFIC_PID%}}",
    "Paste this link as the study's URL. Give Prolific the codes below, or paste its own over them.",
    "https://app.prolific.com/submissions/complete?cc={code}",
)
ISSUER = "https://www.prolific.com"
CLOCK_LEEWAY_S = 30
KEYS_LAST_S = 3600
# So that tokens with made-up key names cannot have the server flood Prolific.
ASK_AT_MOST_EVERY_S = 10


class _Keys:
    def __init__(self) -> None:
        self._keys: dict[str | None, Any] = {}
        self._asked_at = self._got_at = -float("inf")
        self._lock = threading.Lock()

    def named(self, name: str | None) -> Any:
        import httpx
        import jwt

        with self._lock:
            now = time.monotonic()
            is_wanted = name not in self._keys or now - self._got_at > KEYS_LAST_S
            if is_wanted and now - self._asked_at > ASK_AT_MOST_EVERY_S:
                self._asked_at = now
                try:
                    reply = httpx.get(f"{settings.PROLIFIC_URL}/.well-known/study/jwks.json", timeout=5)
                    found = jwt.PyJWKSet.from_dict(reply.raise_for_status().json())
                    self._keys, self._got_at = {key.key_id: key for key in found.keys}, now
                except (httpx.HTTPError, ValueError, jwt.PyJWTError):
                    pass
            if name not in self._keys and self._got_at < self._asked_at:
                raise Refusal(503, "Prolific's keys cannot be fetched; try again")
            return self._keys.get(name)


keys = _Keys()


def vouched_for(token: str, study_link: str, workspace: str, parameter: str, participant: str) -> bool:
    """Whether Prolific has just sent this person to this study, from this workspace. It may wait for the network."""
    import jwt  # with cryptography, 10 MB that other studies do not need

    try:
        if not (key := keys.named(jwt.get_unverified_header(token).get("kid"))):
            return False
        options: Any = {"require": ["exp", "aud"], "verify_aud": False}
        claims = jwt.decode(token, key, ["RS256"], options, issuer=ISSUER, leeway=CLOCK_LEEWAY_S)
    except jwt.PyJWTError:
        return False
    # The audience comes with its query, whose order and escaping are not ours to know.
    audience, ours, filled_in = urlsplit(str(claims["aud"])), urlsplit(study_link), claims.get("prolific") or {}
    is_ours = (*audience[:2], audience.path.rstrip("/")) == (*ours[:2], ours.path.rstrip("/"))
    return is_ours and filled_in.get("workspace_id") == workspace and filled_in.get(parameter) == participant
