"""Getting erased rows out of SQLite's files. Until its log is emptied, both hold the pages as they were."""

import sqlite3
from contextlib import closing

from django.db import connection

from experiments.projects.models import Deed
from experiments.studies.models import Erasure

# Emptying holds up participants' answers while it waits for readers, so it gives up soon and tries again later.
WAIT_S = 0.1


class Scrubber:
    def __init__(self) -> None:
        self._done = (0, 0)

    def scrub(self) -> None:
        if connection.vendor != "sqlite":
            return
        # A worker's part of an erasure deletes more.
        erased = Deed.objects.filter(kind=Deed.Kind.ERASED).count(), Erasure.objects.exclude(finished_at=None).count()
        if erased != self._done:
            with closing(sqlite3.connect(connection.settings_dict["NAME"], WAIT_S)) as database:
                is_busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not is_busy:
                self._done = erased
