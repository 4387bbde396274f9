from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.importing.section import FormatName, TaskName, values_by_column
from experiments.datasets.sections import describe
from fechner.experiment.pipeline import run_experiment, show_preview
from fechner.experiment.schema import Experiment
from fechner.management.base import FechnerCommand
from training.engine.progress_bars import ProgressBars


def pair(text: str) -> tuple[str, str]:
    if "=" not in text:
        raise ArgumentTypeError("needs an equals sign")
    left, _, right = text.partition("=")
    return left.strip(), right.strip()


class Command(FechnerCommand):
    help = "Freeze trials that were collected elsewhere into a dataset. The options are the keys of [responses]."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "file",
            type=Path,
            nargs="?",
            help="a file, folder or zip of trials; without --task, a dataset from another Fechner",
        )
        add("--task", choices=get_args(TaskName))
        add("--format", choices=get_args(FormatName))
        add("--images", help="a folder or zip of the stimuli; without a file of trials, they are frozen alone")
        add("--table", help="a table that describes the images")
        add("--items", help="the stimuli in index order, if trials give indices")
        add("--rt-unit", choices=["s", "ms"])
        add("--index-base", type=int, choices=[0, 1])
        add("--image-after", metavar="TEXT", help="an image's name is what follows the last TEXT in its cell")
        add("--column", dest="columns", type=pair, action="append", metavar="OURS=THEIRS")
        add("--where", type=pair, action="append", metavar="COLUMN=VALUE")
        add("--answer", dest="answers", type=pair, action="append", metavar="GIVEN=MEANT")
        add("--name", default="imported")
        add("--out", type=Path, metavar="DIR", help="where the dataset is copied to (default: results/NAME)")
        add("--project", metavar="NAME", help="in which the dashboard shows it (default: Lab)")
        add("--preview", action="store_true", help="show how the columns would be read, and stop")

    def handle(self, file: Path | None, name: str, out: Path | None, preview: bool, **options: Any) -> None:
        def given(*keys: str) -> dict[str, Any]:
            return {key: options[key] for key in keys if options[key] is not None}

        sections: dict[str, Any] = {"name": name, "dataset": file}
        if file is None:
            sections = {"name": name, "stimuli": given("images", "table")}
        elif options["task"]:
            where = values_by_column(options["where"] or ())
            responses = given("task", "format", "items", "rt_unit", "index_base", "image_after")
            responses |= {"file": file, "where": where} | {
                key: dict(pairs) for key, pairs in given("columns", "answers").items()
            }
            sections = {"name": name, "responses": responses, "stimuli": given("images", "table") or None}
        elif file.is_file() and file.suffix.lower() != ".zip":
            raise InputError(f"--task: say which task {file} holds; one of {', '.join(get_args(TaskName))}")
        try:
            experiment = Experiment.model_validate(sections)
        except ValidationError as error:
            raise InputError(describe(error)) from None
        with ProgressBars() as bars:
            if preview:
                show_preview(experiment, bars)
            else:
                run_experiment(experiment, out, None, bars, options["project"])
