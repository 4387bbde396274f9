"""The dashboard's one socket. It reads what is stored, so it needs no Redis, and a reconnect misses nothing."""

import asyncio
import logging
import time
from typing import Any
from urllib.parse import parse_qs
from weakref import WeakValueDictionary

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.http import Http404
from uvicorn.protocols.utils import ClientDisconnected

from experiments.hosting import news
from experiments.hosting.outages import DATABASE_OUTAGES
from fechner.dashboard.credentials import user_of_session
from fechner.dashboard.pages import number
from fechner.dashboard.panels import PANELS, Panel, SweepState
from training.runs.models import Event

READ_EVERY_S = 0.4
# A slow reading is taken less often, which leaves the server to participants.
LONGEST_PAUSE_S = 0.75
SHARE_OF_TIME = 0.03
LOOK_EVERY_S = 0.1
ADMIT_EVERY_S = 5
EVENTS_PER_MESSAGE = 2000
logger = logging.getLogger(__name__)


class Shared:
    """A panel's latest reading. However many pages watch it, it is read once."""

    _all: "WeakValueDictionary[tuple[str, int], Shared]" = WeakValueDictionary()
    _listening: asyncio.Task[None] | None = None

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._reading: dict[str, Any] = {}
        self._began = self._due = 0.0
        self._turn = asyncio.Lock()

    @classmethod
    def of(cls, kind: str, pk: int) -> "Shared":
        if not cls._listening or cls._listening.done():
            cls._listening = asyncio.create_task(news.listen(cls._hurry))
        return cls._all.setdefault((kind, pk), cls(PANELS[kind](pk)))

    @classmethod
    def _hurry(cls, kind: str, pk: int) -> None:
        if shared := cls._all.get((kind, pk)):
            shared._due = 0

    async def reading(self, not_before: float) -> dict[str, Any]:
        async with self._turn:
            if (now := time.monotonic()) >= self._due or self._began < not_before:
                self._reading, self._began = await database_sync_to_async(self.panel.read)(), now
                self._due = now + min(max(READ_EVERY_S, (time.monotonic() - now) / SHARE_OF_TIME), LONGEST_PAUSE_S)
            return self._reading


@database_sync_to_async
def _is_admitted(session: Any, panel: Panel) -> bool:
    """From the stored session, so that logging out, or losing a role, also closes a socket that is open."""
    try:
        panel.admit(user_of_session(session.session_key))
    except (Http404, PermissionDenied):
        return False
    return True


@database_sync_to_async
def _events(sweep: int, after: int, last: int) -> list[tuple[int, Any]]:
    events = Event.objects.filter(sweep=sweep, pk__gt=after, pk__lte=last).order_by("pk")
    return list(events.values_list("pk", "data")[:EVENTS_PER_MESSAGE])


class Live(AsyncJsonWebsocketConsumer):
    channel_layer_alias = "none"  # each process listens once for all its sockets, which so outlive Redis
    _following: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        scope: Any = self.scope
        kind, pk = scope["url_route"]["kwargs"]["kind"], scope["url_route"]["kwargs"]["pk"]
        try:
            is_admitted = kind in PANELS and await _is_admitted(scope["session"], PANELS[kind](pk))
        except DATABASE_OUTAGES:
            is_admitted = False
        if not is_admitted:
            await self.close()
            return
        await self.accept()
        after = number(parse_qs(scope["query_string"].decode()).get("after", [""])[0])
        self._following = asyncio.create_task(self._follow(Shared.of(kind, pk), scope["session"], after))

    async def disconnect(self, code: int) -> None:
        if self._following:
            self._following.cancel()

    async def receive(self, *arguments: Any, **options: Any) -> None:
        """Pages only listen."""

    async def _follow(self, shared: Shared, session: Any, cursor: int) -> None:
        told = None
        # An older reading could be behind the page, and would make that load again for ever.
        opened = admitted = time.monotonic()
        try:
            while True:
                if time.monotonic() - admitted > ADMIT_EVERY_S:
                    if not await _is_admitted(session, shared.panel):
                        break
                    admitted = time.monotonic()
                if (reading := await shared.reading(opened)) != told:
                    cursor, told = await self._tell(shared.panel, reading, cursor), reading
                await asyncio.sleep(LOOK_EVERY_S)
        except ClientDisconnected:
            return
        except (ObjectDoesNotExist, *DATABASE_OUTAGES):  # the page says so, and connects again
            pass
        except Exception:
            logger.exception("A dashboard's socket failed. The page will connect again.")
        await self.close()

    async def _tell(self, panel: Panel, reading: dict[str, Any], cursor: int) -> int:
        while isinstance(panel, SweepState) and (events := await _events(panel.pk, cursor, reading["last"])):
            cursor = events[-1][0]
            await self.send_json({"cursor": cursor, "events": [data for _, data in events]})
        await self.send_json(reading)
        return cursor
