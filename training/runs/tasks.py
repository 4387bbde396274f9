"""Celery's part: a message wakes a worker, which then takes whatever is queued."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from celery import shared_task

from training.runs.drafts import run_draft
from training.runs.erasure import carry_out_erasures
from training.runs.exports import run_export
from training.runs.jobs import Claim, execute, recover_lost, shutting_down
from training.runs.models import Dataset, Job, StudyDraft, Sweep
from training.runs.trainer import run_sweep

WORK: dict[type[Job], Callable[[Any, Claim], None]] = {StudyDraft: run_draft, Dataset: run_export, Sweep: run_sweep}
KINDS = {model.__name__: model for model in WORK}
# One sweep at a time has the device, and an export never waits behind it.
_busy = {model: threading.Lock() for model in WORK}
logger = logging.getLogger(__name__)


def _next_queued(model: type[Job]) -> Job | None:
    return model._default_manager.filter(status=Job.Status.QUEUED).order_by("pk").first()


@shared_task(name="fechner.work")
def work(kind: str) -> None:
    model = KINDS[kind]
    if not _busy[model].acquire(blocking=False):
        return
    try:
        while not shutting_down.is_set() and (job := _next_queued(model)):
            execute(job, WORK[model])
    finally:
        _busy[model].release()


def wake(model: type[Job]) -> None:
    try:
        work.apply_async((model.__name__,), retry=False)
    except Exception:  # each transport has its own errors
        logger.exception("The broker is unreachable. The job stays queued, and a worker will find it.")


def tend_jobs() -> None:
    """Workers call this every few seconds, which makes up for lost messages and dead workers."""
    carry_out_erasures()
    for model in WORK:
        recover_lost(model)
        if not _busy[model].locked() and _next_queued(model):
            wake(model)
