from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.datasets.folder import PsychDataset
from experiments.datasets.publishing.conversions import CONVERSIONS
from fechner.management.base import FechnerCommand


class Command(FechnerCommand):
    help = "Write a frozen dataset in another form."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset", type=Path, help="its folder")
        parser.add_argument("form", choices=CONVERSIONS)
        parser.add_argument("out", type=Path, help="the new file: a CSV for `spreadsheet`, and otherwise a zip")

    def handle(self, dataset: Path, form: str, out: Path, **options: Any) -> None:
        frozen, conversion = PsychDataset(dataset), CONVERSIONS[form]
        if not conversion.suits(frozen.manifest):
            raise InputError(f"{form} does not suit a dataset of {frozen.manifest.task or 'no'} trials")
        if out.suffix.lower() != conversion.ending:
            raise InputError(
                f"{out}: {form} is written as one {conversion.ending} file, so give a name with that ending"
            )
        if out.exists():
            raise InputError(f"{out} exists already")
        with atomically(out) as scratch:
            conversion.write(frozen, scratch)
        self.say(f"Wrote {out}")
