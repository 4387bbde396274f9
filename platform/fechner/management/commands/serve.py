import contextlib
from typing import Any

from django.conf import settings

from fechner.first_start import announce_dashboard, demo_study, migrate
from fechner.management.base import FechnerCommand
from fechner.web_server import listen, serving
from fechner.worker_process import WorkerProcess


class Command(FechnerCommand):
    help = "Start the web server and a worker. The first start makes an admin account and a demo study."

    def handle(self, **options: Any) -> None:
        with contextlib.suppress(KeyboardInterrupt), listen() as listener:
            migrate()
            with WorkerProcess() as worker:
                demo = demo_study()
                announce_dashboard(self.say)
                self.say(f"Demo study:  {demo.link}")
                self.say(f"Data:        {settings.FECHNER_HOME}")
                with serving(listener) as web:
                    self.say("Fechner is ready. Ctrl-C stops it.")
                    while web.is_alive():
                        web.join(2)
                        worker.keep_alive()
