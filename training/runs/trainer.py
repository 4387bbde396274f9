"""Training a sweep, piece by piece.

The worker that claims the sweep leads it. It lists the pieces, and any idle worker with the same kind of device helps
with those. When all are stored, the leader takes the measurements and writes the report.
"""

import logging
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from django.db.models import Q

from experiments.datasets.errors import InputError
from experiments.datasets.files import files_in, remove
from experiments.hosting import storage
from experiments.hosting.outages import OUTAGES, RETRY_EVERY_S, StorageUnavailable, patiently
from training.engine.agenda import EVALUATIONS
from training.engine.events import CLOSE, LEAVE, Event, Finished, Notice, Point, Ready, Run, Started
from training.engine.grid import pieces_of
from training.engine.results import RECORD, read_record, run_folder
from training.runs.devices import Device
from training.runs.engine_process import EngineProcess
from training.runs.inheritance import take_over_runs
from training.runs.jobs import Claim, Interrupted, Status, claim, reason_of, recover_lost
from training.runs.journal import Journal
from training.runs.models import Piece, Sweep
from training.runs.stored import fetch_run, fetch_runs, put_run, stored_runs
from training.runs.sweeps import PAPER, SWEEP_TABLES, plan_of

LOOK_EVERY_S = 0.3
STILL_WANTED = Q(sweep__status__in=Sweep.UNFINISHED, sweep__cancel_requested=False)
Held = tuple[Piece, Claim]
logger = logging.getLogger(__name__)


def claim_piece(sweep: Sweep) -> Held | None:
    while piece := sweep.pieces.filter(status=Status.QUEUED).order_by("number").first():
        if held := claim(piece, STILL_WANTED):
            return piece, held
    return None


def lead(sweep: Sweep, held: Claim, devices: Sequence[Device] = ()) -> None:
    """With no `devices`, the engine sees all of this host's."""
    Leader(sweep, held).train(devices)


def help_with(sweep: Sweep, first: Held, device: Device) -> bool:
    """False if this host failed. That does not fail the sweep, since another host may well succeed."""
    helper = Helper(sweep, first)
    try:
        helper.train([device])
    except Interrupted:
        pass
    except Exception as error:
        text = f"The worker on {socket.gethostname()} has left this sweep to the others. {reason_of(error)}"
        logger.warning("%s: %s", sweep, text)
        helper.journal.write([Notice(text=text)])
        return False
    return True


class Shift:
    """One engine's time on a sweep."""

    shared_as: str | None

    def __init__(self, sweep: Sweep, held: Held | None) -> None:
        self.sweep, self.journal = sweep, Journal(sweep)
        self._held = held
        self._ours: set[Run] = set()

    def train(self, devices: Sequence[Device]) -> None:
        try:
            self.plan = plan_of(self.sweep)
            self.pieces = pieces_of(self.plan)
            self.sweep.folder.mkdir(parents=True, exist_ok=True)
            self._prepare()
            with EngineProcess(self.plan, self.sweep.folder, devices, self.shared_as) as engine:
                self._follow(engine)
        finally:
            if self._held:
                self._held[1].give_back()

    def _follow(self, engine: EngineProcess) -> None:
        try:
            while engine.has_more:
                news = engine.news()
                self._check()
                self.journal.write([event for event in news if self._is_told(event)])
                if any(isinstance(event, Ready) for event in news):
                    engine.order(self._next_order())
                    self._put_log(engine.log)
            engine.require_success()
        finally:
            self._put_log(engine.log)

    @staticmethod
    def _put_log(log: Path) -> None:
        if storage.has_bucket():
            with suppress(*OUTAGES):
                storage.put(log)

    def _folder(self, run: Run) -> Path:
        return run_folder(self.sweep.folder, run)

    def _is_told(self, event: Event) -> bool:
        """A run is stored before anybody hears that it has finished."""
        if isinstance(event, Finished) and event.run in self._ours:
            self._once_reachable(lambda: put_run(self._folder(event.run)))
            return True
        return isinstance(event, Started | Point)

    def _once_reachable(self, store: Callable[[], object]) -> None:
        """Hours of training are worth waiting for a bucket."""
        has_warned = False
        while True:
            self._confirm()
            try:
                store()
                return
            except StorageUnavailable as error:
                if not has_warned:
                    self.journal.write([Notice(text=f"Results had to wait on their worker. {reason_of(error)}")])
                has_warned = True
                self._check()
                time.sleep(RETRY_EVERY_S)

    def _take_on(self, runs: Sequence[Run]) -> None:
        """Those that are stored are fetched. What a lost attempt left here, and never stored, is trained anew."""
        self._ours = {run for run in runs if not fetch_run(self._folder(run), with_weights=True)}
        for run in self._ours:
            if (self._folder(run) / RECORD).exists():
                remove(self._folder(run))
        self._tell_of_stored([run for run in runs if run not in self._ours])

    def _tell_of_stored(self, runs: Sequence[Run]) -> None:
        """Their worker may have died between storing them and saying so."""
        told = self.journal.finished() if runs else set()
        records = [read_record(self.sweep.folder, run) for run in runs if run not in told]
        self.journal.write([Finished(run=record.run, metrics=record.metrics) for record in records if record])

    def _begin(self, held: Held) -> int:
        self._held = held
        self._once_reachable(lambda: self._take_on(self.pieces[held[0].number]))
        return held[0].number

    def _end_piece(self) -> None:
        if self._held:
            self._held[1].end(Status.DONE)
            self._held = None

    def _check(self) -> None:
        if self._held:
            self._held[1].check()

    def _confirm(self) -> None:
        if self._held:
            self._held[1].confirm()

    def _prepare(self) -> None:
        pass

    def _next_order(self) -> object:
        raise NotImplementedError


class Helper(Shift):
    def __init__(self, sweep: Sweep, first: Held) -> None:
        super().__init__(sweep, first)
        self.shared_as = f"piece-{first[0].number}-{first[0].attempt}"
        self._first: Held | None = first

    def _is_told(self, event: Event) -> bool:
        return super()._is_told(event) or isinstance(event, Notice)

    def _next_order(self) -> object:
        held, self._first = self._first, None
        if not held:
            self._end_piece()
            # A sweep that has lost its leader needs one more than it needs help.
            if patiently(Sweep.objects.filter(pk=self.sweep.pk, status=Status.RUNNING).exists):
                held = patiently(lambda: claim_piece(self.sweep))
        return self._begin(held) if held else LEAVE


class Leader(Shift):
    def __init__(self, sweep: Sweep, held: Claim) -> None:
        super().__init__(sweep, None)
        self._sweeps_claim = held
        self._has_listed = False

    def train(self, devices: Sequence[Device]) -> None:
        super().train(devices)
        from training.runs.report.writing import write_report  # scipy would add 40 MB to every idle worker

        folder = self.sweep.folder
        summary = write_report(self.sweep.name, self.plan, folder)
        results = [file for part in (EVALUATIONS, PAPER, *SWEEP_TABLES) for file in files_in(folder / part)]
        self._once_reachable(lambda: storage.put(*results))
        patiently(lambda: self._sweeps_claim.row.update(summary=summary))

    def _prepare(self) -> None:
        # Processes that train one model together all follow the same list, and so take no orders.
        self.shared_as = "leader" if self.plan.train.processes == 1 else None
        take_over_runs(self.sweep, self.plan, has_begun=bool(self.journal.finished()))
        storage.fetch_folder(self.sweep.folder / EVALUATIONS)
        self._runs = [run for piece in self.pieces for run in piece]
        if not self.shared_as:
            self._take_on(self._runs)

    def _is_told(self, event: Event) -> bool:
        return super()._is_told(event) or not isinstance(event, Finished | Ready)

    def _check(self) -> None:
        self._sweeps_claim.check()
        super()._check()

    def _confirm(self) -> None:
        self._sweeps_claim.confirm()
        super()._confirm()

    def _next_order(self) -> object:
        self._end_piece()
        if not self._has_listed:
            self._once_reachable(self._list_pieces)
            self._has_listed = True
        while patiently(self.sweep.pieces.exclude(status=Status.DONE).exists):
            if held := patiently(self._claim_any):
                return self._begin(held)
            self._check()
            time.sleep(LOOK_EVERY_S)
        folders = list(map(self._folder, self._runs))
        self._once_reachable(lambda: fetch_runs(folders, with_weights=bool(self.plan.evaluate)))
        return CLOSE

    def _list_pieces(self) -> None:
        """Only now, after the plan has been told, may helpers tell of runs."""
        folders, told = stored_runs(self.sweep.folder), self.journal.finished()
        stored = [run for run in self._runs if self._folder(run) in folders]
        fetch_runs((self._folder(run) for run in stored if run not in told), with_weights=False)
        self._tell_of_stored(stored)
        done = set(stored)

        def listing() -> None:
            self.sweep.pieces.exclude(status=Status.RUNNING).delete()
            states = [Status.DONE if done.issuperset(piece) else Status.QUEUED for piece in self.pieces]
            rows = [Piece(sweep=self.sweep, number=at, status=status) for at, status in enumerate(states)]
            Piece.objects.bulk_create(rows, ignore_conflicts=True)

        patiently(listing)

    def _claim_any(self) -> Held | None:
        recover_lost(Piece)
        if failed := self.sweep.pieces.filter(status=Status.FAILED).first():
            raise InputError(f"{self.pieces[failed.number][0]}: {failed.error}")
        return claim_piece(self.sweep)
