"""The files of datasets and sweeps, for pages and the API alike."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.http import Http404, HttpResponse, HttpResponseBase

from experiments.datasets.errors import InputError
from experiments.datasets.files import scratch_in
from experiments.datasets.importing.rows import Unused
from experiments.datasets.publishing.conversions import CONVERSIONS
from experiments.datasets.tables import write_table
from experiments.hosting import storage
from experiments.hosting.redaction import redacted
from experiments.projects.log import Kind, log
from fechner.dashboard.downloads import download
from training.runs.erasure import is_offered
from training.runs.finished import FinishedRun
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import LOG, REPORT, SWEEP_TABLES, export_brainscore

LOG_TAIL_BYTES = 100_000
# The report carries its own styles and pictures, and has no script.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


def dataset_file(dataset: Dataset, name: str, by: Any) -> HttpResponseBase:
    if not is_offered(dataset):
        raise Http404
    if name == "labels.csv":
        response = download(name, partial(shutil.copyfile, dataset.tables.folder / name))
    elif name == "unused.csv":
        response = download(name, lambda path: write_table(path, Unused.COLUMNS, dataset.unused_rows, simulated=False))
    elif name in CONVERSIONS and CONVERSIONS[name].suits(dataset.tables.manifest):
        ending = ("" if name == "zip" else f" {name}") + CONVERSIONS[name].ending
        source = dataset.frozen if name == "zip" else dataset.tables
        response = download(f"{dataset}{ending}", partial(CONVERSIONS[name].write, source))
    else:
        raise Http404
    log(dataset.project_id, by, Kind.EXPORTED, f"Downloaded {dataset} ({name}).")
    return response


def sweep_file(sweep: Sweep, name: str) -> HttpResponseBase:
    if name == LOG:
        return HttpResponse(_logs(sweep) or "The trainer has written nothing.", "text/plain; charset=utf-8")
    if sweep.status != Sweep.Status.DONE or name not in SWEEP_TABLES or not storage.fetch(sweep.folder / name).exists():
        raise Http404
    if name == REPORT:
        return HttpResponse((sweep.folder / name).read_bytes(), headers={"Content-Security-Policy": REPORT_POLICY})
    return download(name, partial(shutil.copyfile, sweep.folder / name))


def _logs(sweep: Sweep) -> str:
    """The end of each host's."""
    parts = []
    for path in storage.listed(sweep.folder, "engine"):
        if text := _stored_tail(path):
            parts.append(f"==> {path.name} <==\n" * (path.name != LOG) + text)
    return redacted("\n".join(parts))


def _stored_tail(path: Path) -> str:
    if not storage.has_bucket():
        return _tail(path)
    # A log grows, so this host's copy may be behind.
    with scratch_in(settings.CACHE) as copy:
        return _tail(copy) if storage.copy(path, copy) else ""


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - LOG_TAIL_BYTES))
        return file.read().decode(errors="replace")


def run_file(finished: FinishedRun, name: str) -> HttpResponseBase:
    run = finished.record.run
    title = f"{run.model} {run.arm} seed {run.seed}"
    if name == "weights.zip":
        return download(f"{title}.zip", finished.write_weights)
    if name != "brainscore.zip":
        raise Http404
    try:
        return download(f"{title} for Brain-Score.zip", partial(export_brainscore, finished.with_weights()))
    except InputError as error:
        return HttpResponse(str(error).replace(str(finished.sweep.folder), ""), "text/plain; charset=utf-8", 409)
