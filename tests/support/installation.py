"""A whole installation, used through its commands as a researcher would."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx

from tests.support.programs import eventually, free_port

MANAGE = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]


class Installation:
    def __init__(self, folder, command=MANAGE, **environment):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.command = command
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = os.environ | {"FECHNER_HOME": str(self.home), "FECHNER_PORT": str(self.port)} | environment
        self.environment.pop("DJANGO_SETTINGS_MODULE", None)
        self.log = self.folder / "output.log"
        self.process = None
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self._started:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()
        if self.log.exists():
            print(self.log.read_text(), file=sys.stderr)

    def run(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True, timeout=600
        )

    def start(self, *arguments):
        with self.log.open("a") as log:
            command = [*self.command, *map(str, arguments)]
            self._started.append(
                subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
            )
        return self._started[-1]

    def serve(self):
        self.process = self.start("serve")

        def healthy():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return httpx.get(f"{self.url}/healthz", trust_env=False).status_code == 200
            except httpx.TransportError:
                return False

        eventually(healthy, 60)
        return self

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def printed(self, label):
        return eventually(lambda: re.findall(rf"^{label}: +(\S+)", self.log.read_text(), re.MULTILINE), 60)[-1]

    def query(self, sql, *parameters):
        with closing(sqlite3.connect(self.home / "fechner.sqlite3", timeout=20)) as database, database:
            return database.execute(sql, parameters).fetchall()


def descendants(pid):
    """Each process below this one, with its command line."""
    rows = subprocess.run(["ps", "-eww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout.splitlines()
    table = [row.split(None, 2) for row in rows]
    found, parents = {}, [pid]
    for parent in parents:
        for child, of, command in table:
            if int(of) == parent:
                found[int(child)] = command
                parents.append(int(child))
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")
