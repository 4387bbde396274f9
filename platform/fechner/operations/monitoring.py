"""`/healthz` for supervisors and `/metrics` for Prometheus. Every web process gives the same figures."""

import shutil
import time
from collections.abc import Iterator, Mapping
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Count, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache

from experiments.hosting.outages import DATABASE_OUTAGES
from experiments.payments.models import Payout
from experiments.studies.models import Erasure, Response, Session
from fechner.dashboard.credentials import user_with
from training.runs import workers
from training.runs.models import Dataset, Job, StudyDraft, Sweep

JOBS: dict[str, type[Job]] = {"draft": StudyDraft, "dataset": Dataset, "sweep": Sweep}
# A name, its meaning, the names of its labels, and its values by label.
Figure = tuple[str, str, tuple[str, ...], Mapping[Any, float]]


def ping_s() -> float:
    began = time.perf_counter()
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return time.perf_counter() - began


@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """Whether answers can be stored. The broker, the bucket and the workers are not needed for that."""
    try:
        ping_s()
    except DATABASE_OUTAGES:
        return HttpResponse("the database is unreachable\n", "text/plain", 503)
    if not shutil.disk_usage(settings.FECHNER_HOME).free:
        return HttpResponse("the disk is full\n", "text/plain", 503)
    return HttpResponse("ok\n", "text/plain")


def _by_status(rows: "type[Job] | type[Session]") -> dict[str, int]:
    counts = rows._default_manager.values_list("status").annotate(Count("pk"))
    return dict.fromkeys(rows.Status.values, 0) | dict(counts)


def _waiting_s(model: type[Job]) -> float:
    since = model._default_manager.filter(status=Job.Status.QUEUED).aggregate(since=Min("created_at"))["since"]
    return (timezone.now() - since).total_seconds() if since else 0


def _gauges() -> Iterator[Figure]:
    yield "answers", "Answers stored.", (), {(): Response.objects.count()}
    yield "sessions", "Sessions.", ("status",), {(status,): n for status, n in _by_status(Session).items()}
    jobs = {(kind, status): n for kind, model in JOBS.items() for status, n in _by_status(model).items()}
    yield "jobs", "Jobs.", ("kind", "status"), jobs
    ages = {(kind,): _waiting_s(model) for kind, model in JOBS.items()}
    yield "oldest_queued_job_seconds", "Since the oldest queued job was first asked for.", ("kind",), ages
    alive = {("exports",): workers.exporting().count(), ("training",): workers.training().count()}
    yield "workers", "Workers that are alive.", ("jobs",), alive
    yield "gpus", "GPUs of those workers.", (), {(): workers.training().aggregate(n=Sum("gpus"))["n"] or 0}
    unknown = Payout.objects.filter(state=Payout.State.UNKNOWN).count()
    yield "unknown_payouts", "Payouts that wait for a person to settle them.", (), {(): unknown}
    pending = Erasure.objects.filter(finished_at=None).count()
    yield "pending_erasures", "Withdrawals that have yet to reach the datasets.", (), {(): pending}
    yield "database_ping_seconds", "The time of an empty query.", (), {(): ping_s()}
    yield (
        "disk_free_bytes",
        "On the web server's FECHNER_HOME.",
        (),
        {(): shutil.disk_usage(settings.FECHNER_HOME).free},
    )


@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    """They name no study or person, so any account's token will do, also one with no role."""
    if not user_with(request.headers.get("authorization", "").removeprefix("Bearer ")):
        headers = {"WWW-Authenticate": "Bearer"}
        return HttpResponse(
            "Send an account's API token: Authorization: Bearer TOKEN\n", "text/plain", 401, headers=headers
        )
    from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()
    for name, meaning, labels, values in _gauges():
        gauge = Gauge(f"fechner_{name}", meaning, labels, registry=registry)
        for key, value in values.items():
            (gauge.labels(*key) if key else gauge).set(value)
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)
