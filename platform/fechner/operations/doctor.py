"""Checking each part of an installation from this host, and saying what to do about those that fail."""

import secrets
import shutil
import subprocess
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx
from django.conf import settings
from django.core.checks import run_checks
from django.db import connection

from experiments.datasets.errors import InputError
from experiments.hosting import storage
from experiments.hosting.locks import require_database
from experiments.hosting.rates import network_of
from experiments.hosting.redaction import redacted
from fechner.celery import app
from fechner.operations import caches, installation
from fechner.operations.monitoring import ping_s
from training.runs import workers
from training.runs.devices import gpus
from training.runs.sweeps import PYTHON

TRY_GPU = "import torch; print((torch.ones(8, device='cuda') @ torch.ones(8, device='cuda')).item())"


class Finding(NamedTuple):
    part: str
    is_sound: bool
    text: str


def _database() -> str:
    require_database()
    known = installation.stored_installation()
    if not known or installation.is_behind():
        raise InputError("It is empty, or of an older Fechner. Start `serve`, which migrates it.")
    installation.require_same_secret(known)
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT current_setting('fsync'), current_setting('synchronous_commit')")
            if "off" in cursor.fetchone():
                raise InputError("A crash would lose answers. In PostgreSQL, turn on fsync and synchronous_commit.")
    return f"{connection.display_name}, format {known.format_version}, answers in {1000 * ping_s():.1f} ms."


def _broker() -> str:
    with app.connection_for_write(connect_timeout=3) as broker:
        broker.ensure_connection(max_retries=0)
        return f"{'SQLite' if broker.transport_cls.startswith('sqla') else broker.as_uri()} answers."


def _storage() -> str:
    probe = settings.FECHNER_HOME / f".doctor-{secrets.token_hex(4)}"
    try:
        probe.write_bytes(content := secrets.token_bytes(16))
        storage.put(probe)
        if storage.read(probe) != content:
            raise InputError("A file came back changed. Choose another bucket.")
        storage.delete(probe)
    finally:
        probe.unlink(missing_ok=True)
    return f"{installation.place_of_files()} can be written, read and deleted from."


def _files() -> str:
    installation.require_same_files(installation.Installation.objects.get())
    size = sum(entry.size for entry in caches.entries())
    return f"They belong to this database. Caches hold {size / 1e9:,.1f} of {settings.CACHE_BYTES / 1e9:g} GB."


def _disk() -> str:
    if (free := shutil.disk_usage(settings.FECHNER_HOME).free) < caches.KEEP_FREE_BYTES:
        raise InputError(f"{settings.FECHNER_HOME} has {free / 1e6:,.0f} MB free. Make room, or move the folder.")
    return f"{free / 1e9:,.0f} GB free."


def _workers() -> str:
    counts = {"exports": workers.exporting().count(), "training": workers.training().count()}
    if lacking := [jobs for jobs, count in counts.items() if not count]:
        raise InputError(
            f"None takes {' or '.join(lacking)}. Start one: FECHNER_JOBS={','.join(lacking)} fechner worker"
        )
    total = sum(worker.gpus for worker in workers.training())
    return f"{counts['exports']} for exports; {counts['training']} for training, with {total} GPUs."


def _gpu() -> str:
    if "training" not in settings.JOBS:
        return "This host does not train."
    if not find_spec("torch"):
        raise InputError("This host has no torch. Install it, or set FECHNER_JOBS=exports.")
    if not gpus():
        if shutil.which("nvidia-smi"):
            raise InputError(
                "nvidia-smi offers no GPU. Check the driver and CUDA_VISIBLE_DEVICES, or ask Slurm for one."
            )
        return "This host has no NVIDIA driver, and so trains on its CPU, or on Apple's GPU."
    tried = subprocess.run([*PYTHON, "-c", TRY_GPU], capture_output=True, text=True, check=False)
    if tried.returncode:
        said = tried.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"torch cannot use the {gpus()[0].kind}. Install a build that suits the driver. It says: {said}"
        )
    return "; ".join(gpu.kind for gpu in gpus()) + ". torch can use them."


def _address() -> str:
    public = urlsplit(settings.PUBLIC_URL)
    if public.scheme == "https":
        if issues := run_checks(include_deployment_checks=True):
            raise InputError(f"{issues[0].msg} Run `check --deploy` for all.")
        httpx.get(f"{settings.PUBLIC_URL}/healthz", timeout=10).raise_for_status()
        return f"{settings.PUBLIC_URL} answers, with a valid certificate."
    if any(host != "localhost" and network_of(host) for host in (settings.HOST, public.hostname or "")):
        raise InputError("Passwords and answers travel unencrypted. Put an HTTPS proxy in front, and set FECHNER_URL.")
    return "Only this machine can reach it."


# With what to do about any error that is not one of ours.
CHECKS: dict[str, tuple[Callable[[], str], str]] = {
    "database": (_database, "Check that it runs, and check FECHNER_DATABASE_URL."),
    "broker": (_broker, "Check that it runs, and check FECHNER_BROKER_URL. Meanwhile jobs start a second later."),
    "storage": (_storage, "Check the folder's rights, or FECHNER_STORAGE_URL, AWS_ENDPOINT_URL and the AWS keys."),
    "files": (_files, ""),
    "disk": (_disk, ""),
    "workers": (_workers, ""),
    "gpu": (_gpu, ""),
    "address": (_address, "Check that `serve` and the proxy run, and that the name in FECHNER_URL leads here."),
}
NEEDS = {"files": {"database", "storage"}, "workers": {"database"}}


def examine() -> Iterator[Finding]:
    failed: set[str] = set()
    for part, (check, remedy) in CHECKS.items():
        if failed & NEEDS.get(part, set()):
            continue
        try:
            yield Finding(part, True, check())
        except Exception as error:  # each client has its own errors
            failed.add(part)
            said = " ".join(str(error).split())
            yield Finding(part, False, redacted(said if isinstance(error, InputError) else f"{remedy} It says: {said}"))
