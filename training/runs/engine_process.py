"""The engine, in a process of its own, since CUDA is not safe in a worker's."""

import os
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from django.conf import settings

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.hosting import storage
from training.engine.events import EVENT, Event, Failed, Ready
from training.engine.plan import Plan
from training.runs.devices import VISIBLE, Device
from training.runs.jobs import Crashed
from training.runs.sweeps import LOG, PYTHON

GATHER_FOR_S = 0.2
READY = Ready().model_dump_json().encode() + b"\n"


class EngineProcess:
    """It stops when its input closes, so it cannot outlive even a worker that is killed."""

    def __init__(self, plan: Plan, folder: Path, devices: Sequence[Device], shared_as: str | None) -> None:
        with atomically(plan_file := folder / "plan.json") as scratch:
            scratch.write_text(plan.model_dump_json(indent=2), encoding="utf-8")
        self.log = folder / (f"engine-{socket.gethostname()}.log" if storage.has_bucket() else LOG)
        options: list[str | Path] = ["--supervised", "--out", folder, "--cache", settings.DECODED_CACHE]
        options += ["--shared", shared_as] if shared_as else []
        # It needs none of the installation's secrets.
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("FECHNER_", "AWS_"))}
        if uuids := ",".join(filter(None, (device.uuid for device in devices))):
            environment[VISIBLE] = uuids
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [*PYTHON, "-m", "training.engine", plan_file, *options],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
        self._lines: deque[bytes] = deque()
        self._is_urgent = threading.Event()
        self._has_ended = False
        self._failure: str | None = None
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)

    def _read(self) -> None:
        with suppress(ValueError):  # closed, after an interruption
            for line in self._process.stdout or ():
                self._lines.append(line)
                if line == READY:
                    self._is_urgent.set()
        self._has_ended = True
        self._is_urgent.set()

    @property
    def has_more(self) -> bool:
        return not self._has_ended or bool(self._lines)

    def news(self) -> list[Event]:
        """What it says within a moment."""
        self._is_urgent.wait(GATHER_FOR_S)
        self._is_urgent.clear()
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        # A line without its end was cut off by the engine's death.
        events = [EVENT.validate_json(line) for line in lines if line.endswith(b"\n")]
        # When one of several processes fails, the others only follow.
        self._failure = self._failure or next((event.reason for event in events if isinstance(event, Failed)), None)
        return events

    def order(self, what: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `require_success` will say why
            os.write(self._process.stdin.fileno(), f"{what}\n".encode())

    def require_success(self) -> None:
        if (code := self._process.wait()) < 0:
            hint = ", perhaps for lack of memory; a micro_batch_size lowers that" if code == -signal.SIGKILL else ""
            raise Crashed(f"The trainer was stopped by {signal.Signals(-code).name}{hint}.")
        if code and not self._failure:
            raise Crashed(f"The trainer stopped with code {code}; see its log.")
        if self._failure:
            raise InputError(self._failure)
