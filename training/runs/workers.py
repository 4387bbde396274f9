"""Which workers are alive, and why a job is not moving."""

import os
import socket
from collections.abc import Collection
from datetime import timedelta

import psutil
from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from experiments.hosting.storage import has_bucket
from training.runs.devices import gpus
from training.runs.models import Job, Sweep, Worker
from training.runs.sweeps import local_files_of

BEAT_EVERY_S = 2
SILENT_AFTER = timedelta(seconds=8)
FORGOTTEN_AFTER = timedelta(hours=1)
NO_WORKER = "No worker is running that takes {}, so this cannot start. Run `worker`, and it starts by itself."


def _name() -> str:
    return f"{socket.gethostname()}, process {os.getpid()}"


def beat(queues: Collection[str] = ("exports", "training")) -> None:
    ours = gpus() if "training" in queues else []
    memory = f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB"
    facts = {"devices": "; ".join([*(gpu.kind for gpu in ours), memory]), "gpus": len(ours), "seen_at": Now()}
    facts |= {"exports": "exports" in queues, "trains": "training" in queues}
    if not Worker.objects.filter(name=_name()).update(**facts):
        Worker.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
        Worker.objects.create(name=_name(), **facts)


def sign_off() -> None:
    Worker.objects.filter(name=_name()).delete()


def living() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gte=Now() - SILENT_AFTER)


def exporting() -> QuerySet[Worker]:
    """They also pay, erase and keep summaries."""
    return living().filter(exports=True)


def training() -> QuerySet[Worker]:
    return living().filter(trains=True)


def hold_up(job: Job) -> str:
    """Empty if there is none."""
    if job.status == Job.Status.RUNNING and job.heartbeat_at and timezone.now() - job.heartbeat_at > SILENT_AFTER:
        wait = f"{settings.LOST_AFTER_S:g} s"
        return f"Its worker has gone silent. After {wait} it is queued again, and loses nothing finished."
    if job.status != Job.Status.QUEUED:
        return ""
    if not (training if isinstance(job, Sweep) else exporting)().exists():
        return NO_WORKER.format("training" if isinstance(job, Sweep) else "exports")
    if isinstance(job, Sweep) and has_bucket() and (paths := local_files_of(job)):
        return f"Waiting for a worker that has {paths[0].name} at the path that the experiment file gave."
    others = type(job)._default_manager
    ahead = others.filter(status=Job.Status.RUNNING) | others.filter(status=Job.Status.QUEUED, pk__lt=job.pk)
    return f"Waiting for a worker, behind {count:,} more." if (count := ahead.count()) else "A worker is taking it up."
