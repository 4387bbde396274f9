"""Which workers are alive, and why a job is not moving."""

import os
import shutil
import socket
import subprocess
from datetime import timedelta
from functools import cache

import psutil
from django.db.models import QuerySet
from django.utils import timezone

from training.runs.jobs import LOST_AFTER
from training.runs.models import Job, Worker

BEAT_EVERY_S = 2
SILENT_AFTER = timedelta(seconds=8)
FORGOTTEN_AFTER = timedelta(hours=1)
NO_WORKER = (
    "No worker is running, so this cannot start. Run `serve` or `worker` on the server, and it starts by itself."
)


def _name() -> str:
    return f"{socket.gethostname()}, process {os.getpid()}"


@cache
def _devices() -> str:
    """Asked of the driver's own program, since a worker does not load torch."""
    gpus = ""
    if program := shutil.which("nvidia-smi"):
        query = [program, "--query-gpu=name,memory.total", "--format=csv,noheader"]
        asked = subprocess.run(query, capture_output=True, text=True, check=False)
        gpus = "" if asked.returncode else "".join(f"{line}; " for line in asked.stdout.splitlines())
    return f"{gpus}{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB"


def beat() -> None:
    if not Worker.objects.filter(name=_name()).update(seen_at=timezone.now()):
        Worker.objects.filter(seen_at__lt=timezone.now() - FORGOTTEN_AFTER).delete()
        Worker.objects.create(name=_name(), devices=_devices())


def sign_off() -> None:
    Worker.objects.filter(name=_name()).delete()


def living() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gte=timezone.now() - SILENT_AFTER)


def hold_up(job: Job) -> str:
    """Empty if there is none."""
    if job.status == Job.Status.RUNNING and job.heartbeat_at and timezone.now() - job.heartbeat_at > SILENT_AFTER:
        return (
            f"Its worker has gone silent. After {LOST_AFTER.seconds} s it is queued again, and loses nothing finished."
        )
    if job.status != Job.Status.QUEUED:
        return ""
    if not living().exists():
        return NO_WORKER
    others = type(job)._default_manager
    ahead = others.filter(status=Job.Status.RUNNING) | others.filter(status=Job.Status.QUEUED, pk__lt=job.pk)
    return f"Waiting for a worker, behind {count:,} more." if (count := ahead.count()) else "A worker is taking it up."
