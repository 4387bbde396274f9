import os
import signal
import threading
import warnings
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from typing import Any

from celery.exceptions import SecurityWarning
from celery.signals import worker_shutting_down
from django.conf import settings

from experiments.datasets.errors import InputError
from experiments.hosting.outages import OUTAGES, shutting_down
from fechner.celery import app
from fechner.children import stop_with_supervisor
from fechner.chores import start_worker_chores
from fechner.home import marked_as_serving
from fechner.management.base import FechnerCommand
from fechner.operations.installation import open_installation
from training.runs import workers
from training.runs.crew import Crew
from training.runs.devices import devices

STOP_WITHIN_S = 12


class Command(FechnerCommand):
    help = "Start a Celery worker, which exports datasets, trains and pays. FECHNER_JOBS may limit it to one kind."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--idle-minutes", type=float, metavar="N", help="stop after this long without a job")
        parser.add_argument("--supervised", action="store_true", help=SUPPRESS)

    def handle(self, idle_minutes: float | None, supervised: bool, **options: Any) -> None:
        if not settings.JOBS:
            raise InputError("FECHNER_JOBS is none, so this worker would do nothing")
        if supervised:
            stop_with_supervisor()
        else:
            # A worker elsewhere must not change the database under a web server of an older version.
            open_installation(may_upgrade=not settings.STORAGE_URL)
            on = f", on {'; '.join(device.kind for device in devices())}" * ("training" in settings.JOBS)
            self.say(f"This worker takes {' and '.join(settings.JOBS)}{on}. Ctrl-C stops it.")
        # As root, Celery's warning would split the lines that give the admin's password.
        warnings.simplefilter("ignore", SecurityWarning)
        os.environ["CELERY_SKIP_CHECKS"] = "1"  # they would load the whole dashboard and API, which a worker never uses
        worker_shutting_down.connect(lambda **_: shutting_down.set(), weak=False)
        with marked_as_serving(settings.FECHNER_HOME), suppress(KeyboardInterrupt):
            start_worker_chores(settings.JOBS)
            crew = Crew(settings.JOBS)
            if idle_minutes is not None:
                threading.Thread(target=_stop_when_idle, args=[crew, 60 * idle_minutes], daemon=True).start()
            try:
                app.Worker(
                    pool="solo", queues=settings.JOBS, quiet=True, loglevel="ERROR", redirect_stdouts=False
                ).start()
            finally:
                shutting_down.set()
                crew.join(STOP_WITHIN_S)
                with suppress(*OUTAGES):
                    workers.sign_off()


def _stop_when_idle(crew: Crew, limit_s: float) -> None:
    while not shutting_down.wait(2):
        if crew.idle_s > limit_s:
            os.kill(os.getpid(), signal.SIGTERM)
            return
