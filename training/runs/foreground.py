"""Seeing a job through from a command, with or without a worker."""

import threading
import time
from collections.abc import Callable

from django.db import connection

from experiments.datasets.errors import InputError
from experiments.hosting.outages import patiently
from training.runs.crew import do_here
from training.runs.jobs import cancel, recover_lost, row_of
from training.runs.models import Job

POLL_S = 0.1


def see_through(job: Job, watch: Callable[[], None] = lambda: None) -> None:
    """Do the job here, or follow the worker that has it. An interruption cancels it."""
    model = type(job)

    def work_here() -> None:
        try:
            do_here(row_of(job).get())
        finally:
            connection.close()

    def look() -> None:
        recover_lost(model)
        job.refresh_from_db()
        watch()

    helper: threading.Thread | None = None
    try:
        while True:
            patiently(look)
            if job.is_over:
                break
            if job.status == Job.Status.QUEUED and not (helper and helper.is_alive()):
                helper = threading.Thread(target=work_here, daemon=True)
                helper.start()
            time.sleep(POLL_S)
    except KeyboardInterrupt:
        cancel(job)
        if helper:
            helper.join(10)
        raise
    if job.status != Job.Status.DONE:
        raise InputError(job.error or f"{job} was cancelled")
