"""The Celery worker that `serve` starts, keeps alive and stops."""

import logging
import subprocess
from typing import Self

from training.runs.sweeps import PYTHON

STOP_WITHIN_S = 10
logger = logging.getLogger(__name__)


class WorkerProcess:
    def __enter__(self) -> Self:
        self._start()
        return self

    def _start(self) -> None:
        command = [*PYTHON, "-m", "fechner", "worker", "--supervised"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def keep_alive(self) -> None:
        if self._process.poll() is not None:
            logger.error("The worker stopped with code %s, and is being started again.", self._process.returncode)
            self._start()

    def __exit__(self, *error: object) -> None:
        try:
            self._process.communicate(timeout=STOP_WITHIN_S)  # closes its input, which tells it to stop
        finally:
            self._process.kill()
