import contextlib
import socket
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.conf import settings

from fechner.children import Children, stop_with_supervisor
from fechner.chores import start_host_chores
from fechner.first_start import announce_dashboard, demo_study
from fechner.home import marked_as_serving
from fechner.management.base import FechnerCommand
from fechner.operations.installation import open_installation, place_of_files
from fechner.web_server import listen, serving


class Command(FechnerCommand):
    help = "Start the web server and a worker. The first start makes an admin account and a demo study."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--new-key", action="store_true", help="accept a secret key that was changed on purpose")
        parser.add_argument("--join", type=int, help=SUPPRESS)  # a further web process, on this listening socket

    def handle(self, new_key: bool, join: int | None, **options: Any) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            if join is None:
                self._serve(new_key)
            else:
                stop_with_supervisor()
                with serving(socket.socket(fileno=join)) as web:
                    while web.is_alive():
                        web.join(2)

    def _serve(self, has_new_key: bool) -> None:
        with listen() as listener, marked_as_serving(settings.FECHNER_HOME), Children() as children:
            open_installation(has_new_key=has_new_key)
            if settings.JOBS:
                children.start(["worker", "--supervised"])
            else:
                start_host_chores()
            demo = demo_study()
            announce_dashboard(self.say)
            self.say(f"Demo study:  {demo.link}")
            self.say(f"Data:        {place_of_files()}")
            for _ in range(settings.WEB_PROCESSES - 1):
                children.start(["serve", "--join", str(listener.fileno())], [listener.fileno()])
            with serving(listener) as web:
                self.say("Fechner is ready. Ctrl-C stops it.")
                try:
                    while web.is_alive():
                        web.join(2)
                        children.keep_alive()
                finally:
                    children.tell_to_stop()
