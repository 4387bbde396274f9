"""The processes that `serve` starts, keeps alive and stops. Each stops when its input closes, so none outlives it."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from training.runs.sweeps import PYTHON

STOP_WITHIN_S = 15
logger = logging.getLogger(__name__)


class Children:
    def __init__(self) -> None:
        self._running: dict[subprocess.Popen[bytes], tuple[Sequence[str], Sequence[int]]] = {}

    def __enter__(self) -> Self:
        return self

    def start(self, arguments: Sequence[str], shared_files: Sequence[int] = ()) -> None:
        command = [*PYTHON, "-m", "fechner", *arguments]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=shared_files, start_new_session=True)
        self._running[process] = arguments, shared_files

    def keep_alive(self) -> None:
        for process in [process for process in self._running if process.poll() is not None]:
            arguments, shared_files = self._running.pop(process)
            logger.error("`%s` stopped with code %s, and is being started again.", arguments[0], process.returncode)
            self.start(arguments, shared_files)

    def tell_to_stop(self) -> None:
        for process in self._running:
            assert process.stdin
            process.stdin.close()

    def __exit__(self, *error: object) -> None:
        self.tell_to_stop()
        deadline = time.monotonic() + STOP_WITHIN_S
        try:
            with suppress(subprocess.TimeoutExpired):
                for process in self._running:
                    process.wait(deadline - time.monotonic())
        finally:
            for process in self._running:
                process.kill()


def stop_with_supervisor() -> None:
    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
