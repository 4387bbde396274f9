import sys
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from experiments.datasets.sections import read_file
from fechner.experiment.pipeline import run_experiment, show_preview
from fechner.experiment.schema import Experiment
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
        parser.add_argument("--project", metavar="NAME", help="in which the dashboard shows it (default: Lab)")
        parser.add_argument("--preview", action="store_true", help="show how [responses] would be read, and stop")

    def handle(self, file: Path, out: Path | None, simulate: int | None, preview: bool, **options: Any) -> None:
        try:
            with ProgressBars() as bars:
                experiment = read_file(file, Experiment)
                if preview:
                    show_preview(experiment, bars)
                else:
                    run_experiment(experiment, out, simulate, bars, options["project"])
        except KeyboardInterrupt:
            self.stderr.write("Stopped. Run the same command to resume.")
            sys.exit(130)
