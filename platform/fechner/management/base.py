"""What Fechner's commands share."""

import signal
import sys
from typing import Any

from django.core.management import BaseCommand

from experiments.datasets.errors import InputError


class FechnerCommand(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color",
    }  # fmt: skip

    def run_from_argv(self, argv: list[str]) -> None:
        # Stopping by any signal unwinds as Ctrl-C does, also where a shell has turned Ctrl-C off.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        try:
            super().run_from_argv(argv)
        except InputError as error:
            sys.exit("Error: " + " ".join(str(error).splitlines()))

    def say(self, line: Any) -> None:
        self.stdout.write(str(line))
        self.stdout.flush()
