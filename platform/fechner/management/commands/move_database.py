from typing import Any

from django.conf import settings

from fechner.management.base import FechnerCommand
from fechner.operations.restore import move_database


class Command(FechnerCommand):
    help = (
        "Move the SQLite database in FECHNER_HOME to the empty PostgreSQL at FECHNER_DATABASE_URL. Stop Fechner first."
    )

    def handle(self, **options: Any) -> None:
        rows = sum(table.rows for table in move_database().values())
        self.say(f"Moved {rows:,} rows. Each table's count and hash match. Keep FECHNER_DATABASE_URL set from now on.")
        self.say(f"Delete {settings.FECHNER_HOME / 'fechner.moved'} once you are content. Erasures do not reach it.")
