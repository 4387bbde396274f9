"""One thread does all of a process's database work for participants.

Writers then never queue for SQLite's lock, and a burst of requests opens no connections.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.db import DatabaseError, InterfaceError, connection, connections

from experiments.studies.participation.ingest import Submission, store

T = TypeVar("T")
MAX_SUBMISSIONS_PER_COMMIT = 1000


class Writer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "participants")
        self._turn = asyncio.Lock()
        self._waiting: list[tuple[Submission, asyncio.Future[None]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        # One at a time, so that answers never queue behind a crowd of arrivals.
        async with self._turn:
            return await self._run(function, *arguments)

    async def commit(self, submission: Submission) -> None:
        """Group commit: all that arrive during one transaction share the next, and its one disk flush."""
        committed = asyncio.get_running_loop().create_future()
        self._waiting.append((submission, committed))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_waiting())
        await committed

    async def close(self) -> None:
        """A pooled connection does not go back by itself when its thread ends."""
        await self.call(connections.close_all)
        self._thread.shutdown(wait=False)

    async def _commit_waiting(self) -> None:
        while batch := self._waiting[:MAX_SUBMISSIONS_PER_COMMIT]:
            del self._waiting[: len(batch)]
            failure = None
            try:
                await self._run(store, [submission for submission, _ in batch])
            except Exception as error:
                failure = error
            for _, committed in batch:
                if committed.cancelled():
                    continue
                if failure:
                    committed.set_exception(failure)
                else:
                    committed.set_result(None)

    async def _run(self, function: Callable[..., T], *arguments: Any) -> T:
        def guarded() -> T:
            try:
                return function(*arguments)
            except (DatabaseError, InterfaceError):
                connection.close()  # the next call gets a fresh one
                raise

        return await asyncio.get_running_loop().run_in_executor(self._thread, guarded)
