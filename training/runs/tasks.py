"""Celery's part: a message wakes a worker, which then takes whatever is queued."""

import logging
import threading

from celery import shared_task

from training.runs.models import Dataset, Job, StudyDraft, Sweep

QUEUES: dict[type[Job], str] = {StudyDraft: "exports", Dataset: "exports", Sweep: "training"}
bells = {model.__name__: threading.Event() for model in QUEUES}
logger = logging.getLogger(__name__)


@shared_task(name="fechner.work")
def work(kind: str) -> None:
    bells[kind].set()


def wake(model: type[Job]) -> None:
    """On another thread, so that no page waits for a broker that is down."""
    threading.Thread(target=_send, args=[model], daemon=True).start()


def _send(model: type[Job]) -> None:
    try:
        work.apply_async((model.__name__,), queue=QUEUES[model], retry=False, expires=60)
    except Exception as error:  # each transport has its own errors
        logger.warning("The broker is unreachable, so a worker will find the job by itself: %s", error)
