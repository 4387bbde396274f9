import sys
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from fechner.experiment.pipeline import run_experiment
from fechner.management.base import FechnerCommand
from training.engine.progress_bars import ProgressBars


def people(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise ArgumentTypeError("must be a whole number above 0")
    return int(text)


class Command(FechnerCommand):
    help = "Run an experiment file to its end: collect or import, freeze, train and report. Run again, it resumes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a TOML file; see docs/experiment-file.md")
        parser.add_argument("--out", type=Path, metavar="DIR", help="where results go (default: results/NAME)")
        parser.add_argument(
            "--simulate", type=people, metavar="N", help="let up to N simulated participants answer a copy of the study"
        )

    def handle(self, file: Path, out: Path | None, simulate: int | None, **options: Any) -> None:
        try:
            with ProgressBars() as bars:
                run_experiment(file, out, simulate, bars)
        except KeyboardInterrupt:
            self.stderr.write("Stopped. Run the same command to resume.")
            sys.exit(130)
