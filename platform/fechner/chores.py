"""What long-lived processes do every so often, each on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from functools import partial

from django.db import connection

from experiments.hosting.outages import OUTAGES, release_connection, shutting_down
from experiments.payments.prolific.reconciling import reconcile_due
from experiments.studies.adaptive.steering import steer_changed
from experiments.studies.endings import expire_all_idle
from experiments.studies.insight import refresh_wanted
from fechner.operations import caches
from fechner.operations.scrubbing import Scrubber
from training.runs import workers
from training.runs.erasure import carry_out_erasures
from training.runs.jobs import recover_lost
from training.runs.starting_features import give_wanted_features
from training.runs.tasks import QUEUES

logger = logging.getLogger(__name__)


def start_host_chores() -> None:
    _repeat(caches.trim, 60, rest=20, longest_s=1800)
    _repeat(caches.drop_private_copies, 5)


def start_worker_chores(queues: Collection[str]) -> None:
    start_host_chores()
    _repeat(partial(workers.beat, queues), workers.BEAT_EVERY_S)
    _repeat(lambda: list(map(recover_lost, QUEUES)), 2)
    if "exports" in queues:
        _repeat(carry_out_erasures, 5)
        _repeat(Scrubber().scrub, 5)
        _repeat(expire_all_idle, 5)
        _repeat(reconcile_due, 1)
        _repeat(refresh_wanted, 0.3)
        _repeat(steer_changed, 1, rest=1, longest_s=20)
    if "training" in queues:
        _repeat(give_wanted_features, 2)


def _repeat(chore: Callable[[], object], pause_s: float, rest: float = 0, longest_s: float = 0) -> None:
    """After a long turn it rests for `rest` times as long, which leaves the cores to participants."""

    def repeat() -> None:
        is_failing = False
        while not shutting_down.is_set():
            began = time.monotonic()
            try:
                chore()
                release_connection()
                is_failing = False
            except Exception as error:
                if not is_failing:
                    has_trace = not isinstance(error, OUTAGES)
                    logger.error("A chore failed, and will be tried again: %s", error, exc_info=has_trace)
                is_failing = True
                connection.close()
            shutting_down.wait(max(pause_s, min(rest * (time.monotonic() - began), longest_s)))

    threading.Thread(target=repeat, daemon=True).start()
