"""Limits on rate and size, before Django, which would store a whole body on disk before it asked who sent it."""

from channels.db import database_sync_to_async
from django.conf import settings
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from experiments.hosting.rates import Allowance, network_of
from fechner.dashboard.credentials import user_of_session, user_with
from training.runs.uploads import MAX_UPLOAD_BYTES

# Opening a study takes about 20 requests, so 1,000 people behind one address may do that at once.
REQUESTS_OF_AN_ADDRESS = (25_000, 200)
STRANGERS_BYTES = 3 * 10**6
ACCOUNTS_BYTES = MAX_UPLOAD_BYTES + STRANGERS_BYTES
LOG_IN = f"Log in, or send an API token, before you upload more than {STRANGERS_BYTES // 10**6} MB."


class Gate:
    def __init__(self, inner: ASGIApp) -> None:
        self._inner, self._requests = inner, Allowance(*REQUESTS_OF_AN_ADDRESS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        if not self._requests.take(network_of(request.client.host if request.client else "")):
            refusal = PlainTextResponse(
                "Too many requests from this address. Wait a moment.", 429, {"retry-after": "5"}
            )
            await (refusal(scope, receive, send) if scope["type"] == "http" else send({"type": "websocket.close"}))
        elif scope["type"] == "http":
            # Only a proxy that says so is taken to have been reached without HTTPS, or one that is silent would loop.
            if settings.SECURE_SSL_REDIRECT and request.headers.get("x-forwarded-proto") != "http":
                scope["scheme"] = "https"
            await self._within_size(request, receive, send)
        else:
            await self._inner(scope, receive, send)

    async def _within_size(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        declared = int(request.headers.get("content-length", 0))
        may_be_large = declared > STRANGERS_BYTES or "transfer-encoding" in request.headers
        limit = ACCOUNTS_BYTES if may_be_large and await _has_account(request) else STRANGERS_BYTES
        received = 0

        async def counted() -> Message:
            nonlocal received
            received += len((message := await receive()).get("body", b""))
            return {"type": "http.disconnect"} if received > limit else message

        if declared <= limit:
            await self._inner(request.scope, counted, send)
        if max(declared, received) > limit:
            said = f"An upload holds at most {MAX_UPLOAD_BYTES // 10**9} GB." if limit > STRANGERS_BYTES else LOG_IN
            await PlainTextResponse(said, 413, {"connection": "close"})(request.scope, receive, send)


@database_sync_to_async
def _has_account(request: HTTPConnection) -> bool:
    token = request.headers.get("authorization", "").partition(" ")[2]
    return bool(user_with(token)) or user_of_session(request.cookies.get(settings.SESSION_COOKIE_NAME)).is_authenticated
