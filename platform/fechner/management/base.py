"""What Fechner's commands share."""

import errno
import signal
import sys
from typing import Any

from django.core.management import BaseCommand

from experiments.datasets.errors import InputError
from experiments.hosting.outages import OUTAGES
from experiments.hosting.redaction import redacted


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
        except (InputError, *OUTAGES, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EACCES, errno.EROFS):
                raise
            sys.exit("Error: " + " ".join(line.strip() for line in redacted(str(error)).splitlines()))

    def say(self, line: Any) -> None:
        self.stdout.write(str(line))
        self.stdout.flush()
