"""Running a job exactly once: an atomic claim, a heartbeat, a cancel flag, and a sweep for lost ones."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from django.db import DatabaseError, InterfaceError, connection
from django.db.models import F, QuerySet
from django.utils import timezone

from experiments.datasets.errors import InputError
from training.runs.models import Job

HEARTBEAT_S = 0.5
LOST_AFTER = timedelta(seconds=30)
MAX_CRASHES = 3

Status = Job.Status
JobT = TypeVar("JobT", bound=Job)
logger = logging.getLogger(__name__)
shutting_down = threading.Event()


class Interrupted(Exception):
    """The job was cancelled, or has passed to another worker, or this worker is stopping."""


class Claim:
    def __init__(self, job: Job) -> None:
        self.row: QuerySet[Any] = row_of(job).filter(status=Status.RUNNING, attempt=job.attempt)
        self._ended = threading.Event()
        self._revoked = False
        self._activity: list[str | int] = []

    def check(self) -> None:
        """Long work calls this often."""
        if self._revoked or shutting_down.is_set():
            raise Interrupted

    def progress(self, activity: str, done: int, total: int) -> None:
        """The next heartbeat stores it."""
        self._activity = [activity, done, total]
        self.check()

    def beat(self) -> None:
        while not self._ended.wait(HEARTBEAT_S):
            try:
                wanted = self.row.filter(cancel_requested=False)
                self._revoked = not wanted.update(heartbeat_at=timezone.now(), activity=self._activity)
            except (DatabaseError, InterfaceError):
                logger.exception("A heartbeat failed")
                connection.close()
        connection.close()

    def end(self, status: Job.Status, **fields: Any) -> None:
        self._ended.set()
        self.row.update(status=status, finished_at=None if status == Status.QUEUED else timezone.now(), **fields)


def row_of(job: Job) -> QuerySet[Any]:
    return type(job)._default_manager.filter(pk=job.pk)


def execute(job: JobT, work: Callable[[JobT, Claim], None]) -> None:
    """Do a queued job, unless another worker claims it first."""
    queued = row_of(job).filter(status=Status.QUEUED, attempt=job.attempt)
    if not queued.update(status=Status.RUNNING, attempt=job.attempt + 1, heartbeat_at=timezone.now()):
        return
    job.attempt += 1
    claim = Claim(job)
    threading.Thread(target=claim.beat, daemon=True).start()
    try:
        work(job, claim)
    except Interrupted:
        claim.end(Status.CANCELLED if claim.row.filter(cancel_requested=True).exists() else Status.QUEUED)
    except InputError as error:
        claim.end(Status.FAILED, error=str(error))
    except Exception as error:
        logger.exception("%s failed", job)
        claim.end(Status.FAILED, error=f"{type(error).__name__}: {error}")
    else:
        claim.end(Status.DONE)


def cancel(job: Job) -> None:
    row_of(job).filter(status=Status.QUEUED).update(status=Status.CANCELLED, finished_at=timezone.now())
    row_of(job).filter(status=Status.RUNNING).update(cancel_requested=True)


def requeue(job: Job) -> None:
    stopped = row_of(job).filter(status__in=[Status.DRAFT, Status.FAILED, Status.CANCELLED])
    stopped.update(status=Status.QUEUED, cancel_requested=False, crashes=0, error="", finished_at=None)
    job.refresh_from_db()


def recover_lost(model: type[Job]) -> None:
    """Queue again the jobs whose worker has died."""
    now = timezone.now()
    lost = model._default_manager.filter(status=Status.RUNNING, heartbeat_at__lt=now - LOST_AFTER)
    if lost.exists():
        lost.filter(cancel_requested=True).update(status=Status.CANCELLED, finished_at=now)
        reason = f"Its worker died {MAX_CRASHES} times, perhaps for lack of memory."
        lost.filter(crashes__gte=MAX_CRASHES - 1).update(status=Status.FAILED, error=reason, finished_at=now)
        lost.update(status=Status.QUEUED, crashes=F("crashes") + 1)
