"""The job that runs a sweep. The engine gets a process of its own, since CUDA is not safe in a worker's."""

import signal
import subprocess
import threading
import time
from collections import deque
from pathlib import Path

from django.conf import settings

from experiments.datasets.errors import InputError
from training.engine.events import EVENT, Failed
from training.runs.jobs import Claim
from training.runs.models import Event, Sweep
from training.runs.sweeps import LOG, PYTHON, plan_of, take_over_runs

STORE_EVERY_S = 0.2


def run_sweep(sweep: Sweep, claim: Claim) -> None:
    plan = plan_of(sweep)
    sweep.folder.mkdir(parents=True, exist_ok=True)
    take_over_runs(sweep, plan)
    plan_file, log_file = sweep.folder / "plan.json", sweep.folder / LOG
    plan_file.write_text(plan.model_dump_json(indent=2), encoding="utf-8")
    command: list[str | Path] = [
        *PYTHON,
        "-m",
        "training.engine",
        plan_file,
        "--supervised",
        "--out",
        sweep.folder,
        "--cache",
        settings.DECODED_CACHE,
    ]
    # The engine stops when its input closes, so it cannot outlive even a worker that is killed.
    with (
        log_file.open("ab") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True
        ) as engine,
    ):
        try:
            failure = _store_events(sweep, engine, claim)
        except BaseException:
            engine.kill()
            raise
        code = engine.wait()
    if code < 0:
        hint = ", perhaps for lack of memory; resume it, or set a micro_batch_size" if code == -signal.SIGKILL else ""
        raise InputError(f"The trainer was stopped by {signal.Signals(-code).name}{hint}.")
    if code:
        raise InputError(failure or f"The trainer stopped with code {code}; see its log, {log_file}.")

    from training.runs.report.writing import write_report  # scipy would add 40 MB to every idle worker

    claim.row.update(summary=write_report(sweep.name, plan, sweep.folder))


def _store_events(sweep: Sweep, engine: "subprocess.Popen[bytes]", claim: Claim) -> str | None:
    """Until the engine ends. Returns its reason, if it failed."""
    lines: deque[bytes] = deque()

    def read() -> None:
        for line in engine.stdout or ():
            lines.append(line)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    failure = None
    while reader.is_alive() or lines:
        time.sleep(STORE_EVERY_S)
        claim.check()
        # A line without its end was cut off by the engine's death.
        whole = [line for line in (lines.popleft() for _ in range(len(lines))) if line.endswith(b"\n")]
        events = [EVENT.validate_json(line) for line in whole]
        Event.objects.bulk_create(Event(sweep=sweep, data=event.model_dump() | {"at": time.time()}) for event in events)
        # When one of several processes fails, the others only follow.
        failure = failure or next((event.reason for event in events if isinstance(event, Failed)), None)
    return failure
