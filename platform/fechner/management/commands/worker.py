import logging
import os
import signal
import sys
import threading
import time
import warnings
from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from celery.exceptions import SecurityWarning
from celery.signals import worker_shutting_down
from django.db import connection

from experiments.payments.prolific.reconciling import reconcile_due
from experiments.studies.endings import expire_all_idle
from experiments.studies.insight import refresh_wanted
from fechner.celery import app
from fechner.first_start import migrate
from fechner.management.base import FechnerCommand
from training.runs import workers
from training.runs.jobs import shutting_down
from training.runs.tasks import WORK, tend_jobs

LONGEST_REST_S = 20
logger = logging.getLogger(__name__)


class Command(FechnerCommand):
    help = "Start a Celery worker, which exports datasets, trains and pays. `serve` starts one by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--supervised", action="store_true", help="stop when standard input closes")

    def handle(self, supervised: bool, **options: Any) -> None:
        if supervised:
            threading.Thread(target=_stop_with_supervisor, daemon=True).start()
        else:
            migrate()
        # As root, Celery's warning would split the lines that give the admin's password.
        warnings.simplefilter("ignore", SecurityWarning)
        worker_shutting_down.connect(lambda **_: shutting_down.set(), weak=False)
        for chore in ((_tend, 5), (workers.beat, workers.BEAT_EVERY_S), (reconcile_due, 1), (refresh_wanted, 0.3, 9)):
            threading.Thread(target=_repeat, args=chore, daemon=True).start()
        # Threads are enough, since training has its own process. The spare one takes needless wake-ups.
        app.Worker(
            pool="threads", concurrency=len(WORK) + 1, quiet=True, loglevel="ERROR", redirect_stdouts=False
        ).start()
        workers.sign_off()


def _stop_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _tend() -> None:
    tend_jobs()
    expire_all_idle()


def _repeat(chore: Callable[[], None], pause_s: float, rest: float = 0) -> None:
    """After a long turn it rests for `rest` times as long, which leaves the cores to participants."""
    while not shutting_down.is_set():
        began = time.monotonic()
        try:
            chore()
        except Exception:
            logger.exception("A worker's chore failed, and will be tried again.")
            connection.close()
        shutting_down.wait(max(pause_s, min(rest * (time.monotonic() - began), LONGEST_REST_S)))
