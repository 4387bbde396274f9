"""The `fechner` command."""

import gc
import os
import sys

from fechner import __version__

# At the default of 700, a fifth of a large export went to searching short-lived rows for cycles.
GC_THRESHOLD = 100_000
HELP = """\
Fechner runs timed vision studies in the browser, and trains models on the results.

usage: fechner COMMAND [--help]

  serve                 start the web server and a worker
  run_experiment FILE   run an experiment file to its end
  list_keys             print every key of that file
  import_data FILE      freeze trials from elsewhere into a dataset
  convert_dataset DIR   write a dataset as a zip, for a spreadsheet, or in a paper's format
  export_brainscore RUN write a trained model as a Brain-Score plugin
  worker                start one more worker, here or on another machine
  doctor                check the installation, and say what to fix
  backup DIR            copy the database and all files, while studies run
  restore DIR           fill an empty installation from a backup
  move_database         move from SQLite to PostgreSQL
  changepassword admin  set a new password for the dashboard
  createsuperuser       add a dashboard account

All state is in FECHNER_HOME (default ~/.fechner). FECHNER_PORT is the port (default 8000).
`fechner help --commands` lists Django's own commands too.
"""


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        print(HELP, end="")
    elif sys.argv[1:] in (["--version"], ["version"]):
        print(__version__)
    else:
        gc.set_threshold(GC_THRESHOLD)
        os.environ["DJANGO_SETTINGS_MODULE"] = "fechner.settings"
        from django.core.exceptions import ImproperlyConfigured
        from django.core.management import execute_from_command_line

        try:
            import fechner.settings  # noqa: F401 (Django would report a bad setting as an unknown command)
        except (ImproperlyConfigured, OSError) as error:
            sys.exit(f"Error: {error}")
        execute_from_command_line(["fechner", *sys.argv[1:]])
