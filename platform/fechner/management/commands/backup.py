from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.progress import throttled
from fechner.management.base import FechnerCommand
from fechner.operations.backup import back_up
from training.engine.progress_bars import ProgressBars


class Command(FechnerCommand):
    help = (
        "Copy the database, the files and the secret key into a new folder. Studies and training may go on meanwhile."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="a new folder, best on another disk")

    def handle(self, folder: Path, **options: Any) -> None:
        with ProgressBars() as bars:
            contents = back_up(folder.resolve(), throttled(bars.show))
        self.say(f"Backed up {contents} in {folder}. It holds recruiter IDs and the secret key, so keep it private.")
        if contents.missing:
            raise InputError(f"The backup has all else, but these were already lost: {first_few(contents.missing)}")
