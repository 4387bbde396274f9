from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from experiments.datasets.progress import throttled
from fechner.management.base import FechnerCommand
from fechner.operations.restore import restore
from training.engine.progress_bars import ProgressBars


class Command(FechnerCommand):
    help = "Fill an empty installation from a backup. Either may use SQLite or PostgreSQL, and a folder or a bucket."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="one that `backup` made")

    def handle(self, folder: Path, **options: Any) -> None:
        with ProgressBars() as bars:
            contents = restore(folder, throttled(bars.show))
        self.say(f"Restored {contents}. Their counts and hashes match.")
        self.say(
            f"It knows nothing after {contents.taken_at:%Y-%m-%d %H:%M} UTC. Erase again whoever has withdrawn since, "
            "and compare the ledger with your recruiter before you pay."
        )
