"""A worker's threads: one for each kind of export, and one for each device that trains."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from django.db import connection
from django.db.models import Exists, OuterRef, Q

from experiments.hosting import storage
from experiments.hosting.outages import OUTAGES, release_connection, shutting_down
from training.runs import workers
from training.runs.devices import Device, devices, gpus
from training.runs.drafts import run_draft
from training.runs.exports import run_export
from training.runs.jobs import Claim, Status, carry_out, claim, execute
from training.runs.models import Dataset, Job, Piece, StudyDraft, Sweep
from training.runs.sweeps import local_files_of
from training.runs.tasks import QUEUES, bells
from training.runs.trainer import claim_piece, help_with, lead

EXPORTS: dict[type[Job], Callable[[Any, Claim], None]] = {StudyDraft: run_draft, Dataset: run_export}
# A message reaches one worker at most, and may be lost.
LOOK_EVERY_S = 1
logger = logging.getLogger(__name__)


def do_here(job: Job) -> None:
    """For a command, which has all of this host's devices."""
    if not isinstance(job, Sweep):
        execute(job, EXPORTS[type(job)])
    elif held := _claim_sweep(job, devices()[0]):
        carry_out(job, held, lead)


def _claim_sweep(sweep: Sweep, device: Device) -> Claim | None:
    return claim(sweep, device=device.kind, seat=device.seat)


class Crew:
    def __init__(self, queues: Collection[str]) -> None:
        self._free = list(devices())
        self._failed_at: set[tuple[int, int]] = set()
        self._busy: set[threading.Thread] = set()
        self._busy_at = time.monotonic()
        self._lookouts = [
            threading.Thread(target=self._look_out, args=[model], daemon=True)
            for model, queue in QUEUES.items()
            if queue in queues
        ]
        for thread in self._lookouts:
            thread.start()

    @property
    def idle_s(self) -> float:
        return 0 if self._busy else time.monotonic() - self._busy_at

    def join(self, timeout_s: float) -> None:
        """After `shutting_down` is set. Each job goes back to the queue."""
        deadline = time.monotonic() + timeout_s
        for bell in bells.values():
            bell.set()
        for thread in [*self._lookouts, *self._busy]:
            thread.join(max(0, deadline - time.monotonic()))

    def _look_out(self, model: type[Job]) -> None:
        bell = bells[model.__name__]
        while not shutting_down.is_set():
            bell.clear()
            try:
                if self._train_next() if model is Sweep else self._export_next(model):
                    continue
            except Exception as error:
                if not isinstance(error, OUTAGES):
                    logger.exception("Looking for a job failed.")
                connection.close()
            release_connection()
            bell.wait(LOOK_EVERY_S)

    def _export_next(self, model: type[Job]) -> bool:
        if job := model._default_manager.filter(status=Status.QUEUED).order_by("pk").first():
            self._start(partial(execute, job, EXPORTS[model])).join()
        return bool(job)

    def _train_next(self) -> bool:
        """The oldest sweep comes first, so that one which needs several GPUs is not passed over for ever."""
        if not self._free:
            return False
        has_work = Exists(Piece.objects.filter(sweep=OuterRef("pk"), status=Status.QUEUED))
        waiting = Sweep.objects.filter(Q(status=Status.QUEUED) | Q(has_work, status=Status.RUNNING))
        for sweep in waiting.filter(cancel_requested=False).defer("summary").order_by("pk"):
            if not _suits_this_host(sweep):
                continue
            if sweep.status == Status.QUEUED:
                return self._lead(sweep)
            if self._help(sweep):
                return True
        return False

    def _lead(self, sweep: Sweep) -> bool:
        wanted = min(sweep.processes, len(devices()))
        if len(ours := self._free[:wanted]) < wanted:
            return False
        if held := _claim_sweep(sweep, ours[0]):
            self._start(partial(carry_out, sweep, held, partial(lead, devices=ours)), ours)
        return True

    def _help(self, sweep: Sweep) -> bool:
        """Only on the leader's kind of device: arms are compared in pairs, and a slow helper would hold all up."""
        device = next((free for free in self._free if free.kind == sweep.device and free.seat != sweep.seat), None)
        if not device or (sweep.pk, sweep.attempt) in self._failed_at or not (first := claim_piece(sweep)):
            return False

        def helping() -> None:
            if not help_with(sweep, first, device):
                self._failed_at.add((sweep.pk, sweep.attempt))

        self._start(helping, [device])
        return True

    def _start(self, work: Callable[[], object], taken: Sequence[Device] = ()) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except OUTAGES as error:
                logger.warning("A job could not be handed back, and will count as lost: %s", error)
            finally:
                connection.close()
                self._free.extend(taken)
                self._busy_at = time.monotonic()
                self._busy.discard(thread)
                bells[Sweep.__name__].set()

        for device in taken:
            self._free.remove(device)
        self._busy.add(thread := threading.Thread(target=run, daemon=True))
        thread.start()
        return thread


def _suits_this_host(sweep: Sweep) -> bool:
    """One that no worker suits is taken all the same, so that it fails and says why. Files are waited for."""
    if storage.has_bucket() and not all(path.exists() for path in local_files_of(sweep)):
        return False
    if sweep.plan["train"].get("device") == "cpu" or len(gpus()) >= sweep.processes:
        return True
    return not workers.training().filter(gpus__gte=sweep.processes).exists()
