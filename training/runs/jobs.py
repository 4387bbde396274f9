"""Running a job exactly once: an atomic claim, a heartbeat, a cancel flag, and a sweep for lost ones.

Times are the database's, so that the hosts' clocks need not agree.
"""

import errno
import logging
import os
import shutil
import socket
import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from experiments.datasets.errors import InputError
from experiments.hosting.outages import OUTAGES, patiently, release_connection, shutting_down
from experiments.hosting.redaction import redacted
from training.runs.models import Work

HEARTBEAT_S = 0.5
MAX_CRASHES = 3
FULL_BELOW_BYTES = 10**6

Status = Work.Status
WorkT = TypeVar("WorkT", bound=Work)
logger = logging.getLogger(__name__)


class Interrupted(Exception):
    """The job was cancelled, or has passed to another worker, or this worker is stopping."""


class Crashed(Exception):
    """Something went wrong that may not happen again."""


class Claim:
    def __init__(self, job: Work, wanted: Q) -> None:
        self.row: QuerySet[Any] = row_of(job).filter(status=Status.RUNNING, attempt=job.attempt)
        self._wanted = self.row.filter(wanted, cancel_requested=False)
        self._ended = threading.Event()
        self._revoked = False
        self._activity: list[str | int] = []
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def check(self) -> None:
        """Long work calls this often."""
        if self._revoked or shutting_down.is_set():
            raise Interrupted

    def confirm(self) -> None:
        """Before a step that a worker which has lost its claim must not take."""
        patiently(self._beat)
        if self._revoked:
            raise Interrupted

    def progress(self, activity: str, done: int, total: int) -> None:
        """The next heartbeat stores it."""
        self._activity = [activity, done, total]
        self.check()

    def _beat(self) -> None:
        if not self._wanted.update(heartbeat_at=Now(), activity=self._activity):
            self._revoked = True

    def _keep_beating(self) -> None:
        is_failing = False
        while not self._ended.wait(HEARTBEAT_S):
            try:
                self._beat()
                is_failing = False
                release_connection()
            except (DatabaseError, InterfaceError) as error:
                if not is_failing:
                    logger.warning("A heartbeat failed: %s", error)
                is_failing = True
                connection.close()
        connection.close()

    def end(self, status: Work.Status, **fields: Any) -> None:
        self._ended.set()
        patiently(lambda: self.row.update(status=status, finished_at=Now(), **fields))

    def give_back(self) -> None:
        self._ended.set()
        patiently(lambda: self.row.filter(cancel_requested=False).update(status=Status.QUEUED, finished_at=None))
        self.end(Status.CANCELLED)  # if it is still ours


def row_of(job: Work) -> QuerySet[Any]:
    return type(job)._default_manager.filter(pk=job.pk)


def claim(job: Work, wanted: Q | None = None, **fields: Any) -> Claim | None:
    """None if another worker was first. The claim is revoked once the row no longer matches `wanted`."""
    queued = row_of(job).filter(status=Status.QUEUED, attempt=job.attempt)
    if not queued.update(status=Status.RUNNING, attempt=job.attempt + 1, heartbeat_at=Now(), **fields):
        return None
    job.attempt += 1
    return Claim(job, wanted or Q())


def execute(job: WorkT, work: Callable[[WorkT, Claim], None]) -> None:
    """Do a queued job, unless another worker claims it first."""
    if held := claim(job):
        carry_out(job, held, work)


def carry_out(job: WorkT, held: Claim, work: Callable[[WorkT, Claim], None]) -> None:
    try:
        work(job, held)
    except Interrupted:
        held.give_back()
    except (Crashed, *OUTAGES) as error:
        logger.warning("%s was interrupted: %s", job, error)
        connection.close()
        patiently(partial(_count_crash, held.row, reason_of(error)))
        held.give_back()
    except Exception as error:
        if not isinstance(error, InputError):
            logger.exception("%s failed", job)
        held.end(Status.FAILED, error=reason_of(error))
    else:
        held.end(Status.DONE)


def reason_of(error: Exception) -> str:
    said = str(error) if isinstance(error, InputError | Crashed) else f"{type(error).__name__}: {error}"
    # Libraries have many ways to fail on a full disk, and few of them say so.
    is_full = shutil.disk_usage(settings.FECHNER_HOME).free < FULL_BELOW_BYTES
    if is_full or any(os.strerror(code) in said for code in (errno.ENOSPC, errno.EDQUOT)):
        return f"The disk of {socket.gethostname()} is full. Make room there, and start this again."
    return redacted(said)


def cancel(job: Work) -> None:
    # Flagged first, so that it holds whether the job is claimed or given back in between.
    row_of(job).filter(status__in=Work.UNFINISHED).update(cancel_requested=True)
    row_of(job).filter(status=Status.QUEUED).update(status=Status.CANCELLED, finished_at=Now())


def requeue(job: Work) -> None:
    stopped = row_of(job).filter(status__in=[Status.DRAFT, Status.FAILED, Status.CANCELLED])
    stopped.update(status=Status.QUEUED, cancel_requested=False, crashes=0, error="", finished_at=None)
    job.refresh_from_db()


def recover_lost(model: type[Work]) -> None:
    """Queue again the jobs whose worker has died."""
    silent_since = Now() - timedelta(seconds=settings.LOST_AFTER_S)
    lost = model._default_manager.filter(status=Status.RUNNING, heartbeat_at__lt=silent_since)
    if lost.exists():
        _count_crash(lost, "Its worker died, perhaps for lack of memory.")


def _count_crash(running: QuerySet[Any], reason: str) -> None:
    running.filter(cancel_requested=True).update(status=Status.CANCELLED, finished_at=Now())
    final = f"{reason} It has been tried {MAX_CRASHES} times."
    running.filter(crashes__gte=MAX_CRASHES - 1).update(status=Status.FAILED, error=final, finished_at=Now())
    running.filter(cancel_requested=False).update(status=Status.QUEUED, crashes=F("crashes") + 1)
