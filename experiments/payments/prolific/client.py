"""Calls to Prolific. Each says whether it may be repeated, since the API has no idempotency keys."""

import base64
import time
from collections.abc import Iterator
from decimal import Decimal
from itertools import count
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.utils.crypto import salted_hmac

from experiments.datasets.errors import InputError
from experiments.projects.models import Project

TIMEOUT_S = 15.0
FIRST_PAUSE_S = 0.5
TRIES = 4
PAGE_SIZE = 100


class Refused(InputError):
    """Prolific said no, and did nothing."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Unanswered(InputError):
    """It may or may not have done what was asked."""


def _cipher() -> Any:
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(salted_hmac("prolific token", "", algorithm="sha256").digest()))


def sealed(token: str) -> str:
    """A token can spend all of an account's money, so a copy of the database alone must not give it away."""
    return _cipher().encrypt(token.encode()).decode()


def from_cents(cents: float) -> Decimal:
    return Decimal(round(cents)).scaleb(-2)


class Client:
    def __init__(self, token: str) -> None:
        self._token = token

    @classmethod
    def of(cls, project: Project) -> "Client":
        from cryptography.fernet import InvalidToken

        try:
            return cls(_cipher().decrypt(project.prolific_token).decode())
        except InvalidToken:
            raise Refused(f"The project {project} has no Prolific token. An owner can add one on its page.") from None

    def call(self, method: str, path: str, body: Any = None, *, repeatable: bool, query: Any = None) -> Any:
        for pause_s in [FIRST_PAUSE_S * 2**tried for tried in range(TRIES - 1)] * repeatable:
            try:
                return self._once(method, path, body, query)
            except (Refused, Unanswered) as error:
                if isinstance(error, Refused) and error.status != 429:
                    raise
            time.sleep(pause_s)
        return self._once(method, path, body, query)

    def _once(self, method: str, path: str, body: Any, query: Any) -> Any:
        import httpx

        url, headers = f"{settings.PROLIFIC_URL}/api/v1/{path}/", {"Authorization": f"Token {self._token}"}
        try:
            reply = httpx.request(method, url, params=query, json=body, headers=headers, timeout=TIMEOUT_S)
        except httpx.HTTPError as error:
            raise Unanswered(f"Prolific did not answer ({type(error).__name__}).") from None
        try:
            content = reply.json()
        except ValueError:
            content = None
        # A 408 may come from a proxy that has passed the request on.
        if reply.is_client_error and reply.status_code != 408:
            detail = content.get("error", {}).get("detail") if isinstance(content, dict) else None
            raise Refused(f"Prolific refused: {detail or reply.reason_phrase!s:.400}", reply.status_code)
        if not reply.is_success or (content is None and method == "GET"):
            raise Unanswered(f"Prolific gave no usable answer (status {reply.status_code}).")
        return content

    def check_token(self) -> None:
        self.call("GET", "users/me", repeatable=True)

    def cost_of(self, reward: Decimal, places: int) -> Decimal:
        """With fees and VAT."""
        body = {"reward": int(100 * reward), "total_available_places": places}
        return from_cents(self.call("POST", "study-cost-calculator", body, repeatable=True)["total_cost"])

    def create_study(self, fields: dict[str, Any]) -> str:
        return self.call("POST", "studies", fields, repeatable=False)["id"]

    def study(self, study: str) -> dict[str, Any]:
        return self.call("GET", f"studies/{quote(study, safe='')}", repeatable=True)

    def transition(self, study: str, action: str) -> None:
        self.call(
            "POST", f"studies/{quote(study, safe='')}/transition", {"action": action}, repeatable=action != "PUBLISH"
        )

    def set_places(self, study: str, places: int) -> None:
        self.call("PATCH", f"studies/{quote(study, safe='')}", {"total_available_places": places}, repeatable=True)

    def submissions(self, study: str) -> Iterator[dict[str, Any]]:
        """Pages are counted, and links not followed, so that the token goes to no other address."""
        for page in count(1):
            query = {"study": study, "page": page, "page_size": PAGE_SIZE, "ordering": "started_at"}
            try:
                found = self.call("GET", "submissions", repeatable=True, query=query)
            except Refused as error:
                if error.status == 404 and page > 1:
                    return
                raise
            yield from found["results"]
            if not found["results"] or not found.get("_links", {}).get("next", {"href": "unsaid"}).get("href"):
                return

    def bonuses_of(self, submission: str) -> list[Decimal]:
        found = self.call("GET", f"submissions/{quote(submission, safe='')}", repeatable=True)
        return list(map(from_cents, found["bonus_payments"]))

    def approve(self, submissions: list[str]) -> None:
        """It only accepts them. Their status changes later, or not at all."""
        self.call("POST", "submissions/bulk-approve", {"submission_ids": submissions}, repeatable=True)

    def prepare_bonuses(self, study: str, amounts: list[tuple[str, Decimal]]) -> tuple[str, Decimal, Decimal]:
        """Pays nothing. Gives its id, what people would get, and its cost."""
        # This call takes whole currency, and answers in cents.
        body = {"study_id": study, "csv_bonuses": "\n".join(f"{who},{amount:.2f}" for who, amount in amounts)}
        found = self.call("POST", "submissions/bonus-payments", body, repeatable=True)
        return found["id"], from_cents(found["amount"]), from_cents(found["total_amount"])

    def pay_bonuses(self, prepared: str) -> None:
        """Each call pays again."""
        self.call("POST", f"bulk-bonus-payments/{quote(prepared, safe='')}/pay", repeatable=False)
