"""A sweep's stored events, which several workers may write at once."""

import time
from collections.abc import Sequence

from django.db import transaction

from experiments.hosting.news import announce
from experiments.hosting.outages import patiently
from training.engine import events
from training.runs.models import Event, Sweep


class Journal:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._finished: set[events.Run] = set()
        self._cursor = 0

    def finished(self) -> set[events.Run]:
        return patiently(self._stored_ends)

    def _stored_ends(self) -> set[events.Run]:
        later = self._sweep.events.filter(pk__gt=self._cursor, data__type="finished").order_by("pk")
        for pk, run in later.values_list("pk", "data__run"):
            self._finished.add(events.Run(**run))
            self._cursor = pk
        return self._finished

    def write(self, news: Sequence[events.Event]) -> None:
        """A run's end is stored once, whoever tells of it, and however often."""
        if news:
            patiently(lambda: self._write(news))
            announce("sweep", self._sweep.pk)

    @transaction.atomic
    def _write(self, news: Sequence[events.Event]) -> None:
        # Under the sweep's lock, ids are committed in their order, and so a reader's cursor skips none.
        row = Sweep.objects.filter(pk=self._sweep.pk)
        row.select_for_update(no_key=True).values_list("pk").get()
        ends = {event.run: event for event in news if isinstance(event, events.Finished)}
        new_ends = ends.keys() - self._stored_ends() if ends else set()
        kept = [e for e in news if not isinstance(e, events.Finished) or (e.run in new_ends and e is ends[e.run])]
        Event.objects.bulk_create(Event(sweep=self._sweep, data=e.model_dump() | {"at": time.time()}) for e in kept)
        if new_ends:  # a sweep that gets on may outlive any number of workers
            row.update(crashes=0)
