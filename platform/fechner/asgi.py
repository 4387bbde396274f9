"""The web application. Participants' routes come first, and all else falls through to Django."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fechner.settings")
pages: Any = get_asgi_application()

# ruff: noqa: E402 (these import models, which need Django set up)
from channels.routing import URLRouter
from channels.security.websocket import OriginValidator
from channels.sessions import SessionMiddlewareStack
from django.conf import settings
from django.urls import path
from starlette.applications import Starlette
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount, Router, WebSocketRoute

from experiments.studies.participation.api import ERROR_HANDLERS, participant_routes
from experiments.studies.participation.writer import Writer
from fechner.dashboard.consumers import Live
from fechner.gate import Gate
from fechner.static_files import InstalledFiles

consumer: Any = Live.as_asgi()
sockets = OriginValidator(
    SessionMiddlewareStack(URLRouter([path("dashboard/live/<slug:kind>/<int:pk>", consumer)])),
    settings.CSRF_TRUSTED_ORIGINS,
)
others = Router(
    [
        Mount("/static", GZipMiddleware(InstalledFiles(), compresslevel=5)),
        WebSocketRoute("/{path:path}", sockets),
        Mount("", pages),
    ]
)


def new_application() -> Starlette:
    """One for each event loop, since the participants' queue belongs to one."""
    writer = Writer()
    routes = [*participant_routes(writer), Mount("", Gate(others))]
    return Starlette(routes=routes, exception_handlers=ERROR_HANDLERS, lifespan=lambda _: _closing(writer))


@asynccontextmanager
async def _closing(writer: Writer) -> AsyncIterator[None]:
    yield
    await writer.close()
