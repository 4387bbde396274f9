import logging
import os
import signal
import sys
import threading
import warnings
from argparse import ArgumentParser
from typing import Any

from celery.exceptions import SecurityWarning
from celery.signals import worker_shutting_down
from django.db import connection

from experiments.studies.endings import expire_all_idle
from fechner.celery import app
from fechner.first_start import migrate
from fechner.management.base import FechnerCommand
from training.runs.jobs import shutting_down
from training.runs.tasks import WORK, tend_jobs

TEND_EVERY_S = 5
logger = logging.getLogger(__name__)


class Command(FechnerCommand):
    help = "Start a Celery worker, which exports datasets and trains. `serve` starts one by itself."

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
        threading.Thread(target=_tend, daemon=True).start()
        # Threads are enough, since training has its own process. The spare one takes needless wake-ups.
        app.Worker(
            pool="threads", concurrency=len(WORK) + 1, quiet=True, loglevel="ERROR", redirect_stdouts=False
        ).start()


def _stop_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _tend() -> None:
    while not shutting_down.is_set():
        try:
            tend_jobs()
            expire_all_idle()
        except Exception:
            logger.exception("Tending jobs failed, and will be tried again.")
            connection.close()
        shutting_down.wait(TEND_EVERY_S)
