"""Stored events, sent to a dashboard from its cursor. It needs no Redis, and a reconnect misses nothing."""

import asyncio
import logging
from typing import Any
from urllib.parse import parse_qs

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer

from training.runs.models import Sweep

POLL_S = 0.25
EVENTS_PER_MESSAGE = 2000
logger = logging.getLogger(__name__)


@database_sync_to_async
def _may_watch(user: Any, pk: int) -> bool:
    allowed = user.is_staff and (user.has_perm("runs.view_sweep") or user.has_perm("runs.change_sweep"))
    return allowed and Sweep.objects.filter(pk=pk).exists()


@database_sync_to_async
def _news(pk: int, cursor: int) -> tuple[dict[str, Any], list[tuple[int, Any]]]:
    # The state is read first, so that "done" never comes before the last events.
    sweep = Sweep.objects.get(pk=pk)
    events = sweep.events.filter(pk__gt=cursor).order_by("pk").values_list("pk", "data")[:EVENTS_PER_MESSAGE]
    stopping = sweep.cancel_requested and not sweep.is_over
    return {"status": "cancelling" if stopping else sweep.status, "error": sweep.error}, list(events)


class SweepConsumer(AsyncJsonWebsocketConsumer):
    _following: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        scope: Any = self.scope
        pk = scope["url_route"]["kwargs"]["pk"]
        after = parse_qs(scope["query_string"].decode()).get("after", ["0"])[0]
        if not (after.isdecimal() and len(after) < 19 and await _may_watch(scope["user"], pk)):
            await self.close()
            return
        await self.accept()
        self._following = asyncio.create_task(self._follow(pk, int(after)))

    async def disconnect(self, code: int) -> None:
        if self._following:
            self._following.cancel()

    async def _follow(self, pk: int, cursor: int) -> None:
        told = None
        try:
            while True:
                state, events = await _news(pk, cursor)
                if events or state != told:
                    cursor, told = events[-1][0] if events else cursor, state
                    await self.send_json(state | {"cursor": cursor, "events": [data for _, data in events]})
                if len(events) < EVENTS_PER_MESSAGE:
                    await asyncio.sleep(POLL_S)
        except Exception:
            logger.exception("A dashboard's socket failed. The page will connect again.")
            await self.close()
