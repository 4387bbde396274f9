from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from experiments.datasets.errors import InputError
from fechner.management.base import FechnerCommand
from training.runs.sweeps import export_brainscore


class Command(FechnerCommand):
    help = "Write a trained model as a Brain-Score plugin, to be scored in that package's own environment."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", type=Path, help="its folder, such as results/NAME/models/source/MODEL/ARM/seed-0")
        parser.add_argument("out", type=Path, help="the new zip")

    def handle(self, run: Path, out: Path, **options: Any) -> None:
        if out.suffix.lower() != ".zip":
            raise InputError(f"{out}: a plugin is written as one .zip file, so give a name with that ending")
        if out.exists():
            raise InputError(f"{out} exists already")
        export_brainscore(run, out)
        self.say(f"Wrote {out}. Unpack it in the folder of the package brainscore_vision; its README.md has the rest.")
