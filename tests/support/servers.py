"""Real servers of a test's own, on loopback, which it may kill and start again."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.programs import eventually, free_port, minio, postgres_bin, redis_server


@contextmanager
def open_folder():
    """One that the user postgres can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


class Service:
    def __init__(self, command, log, environment=None, port=None, **options):
        self.command, self.log, self.port, self.options = list(map(str, command)), Path(log), port, options
        self.environment, self.process = environment, None

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.environment, stdout=log, stderr=log, **self.options)
        return self

    def is_ready(self):
        with socket.socket() as probe:
            return not self.port or not probe.connect_ex(("127.0.0.1", self.port))

    def wait(self):
        def is_up():
            assert self.process.poll() is None, self.log.read_text()
            return self.is_ready()

        eventually(is_up, 60)
        return self

    def revive(self):
        """As a restart policy does."""
        if self.process.poll() is not None:
            self.start()

    def below(self, words=""):
        """The processes under it whose command has these words."""
        found = []
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    found += [child] * (words in " ".join(child.cmdline()) and child.status() != "zombie")
        return found

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            try:
                self.process.wait(30)
            finally:
                self.process.kill()

    def __enter__(self):
        return self.start().wait()

    def __exit__(self, *error):
        self.stop()


class Postgres(Service):
    def __init__(self, folder, log, port=None, options=(), compact=True):
        """`compact` suits small disks. Otherwise its cache and log have their default sizes, as in the compose file."""
        user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        programs, port, data = postgres_bin(), port or free_port(), Path(folder, "postgres")
        data.mkdir()
        shutil.chown(data, user or getpass.getuser())
        initdb = [programs / "initdb", "-D", data, "-A", "trust", "-U", "fechner", "-E", "UTF8", "--no-sync"]
        subprocess.run(
            initdb + ["--wal-segsize=1"] * compact, user=user, cwd=data, check=True, stdout=subprocess.DEVNULL
        )
        where = ["-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", *["-c", "shared_buffers=32MB"] * compact]
        super().__init__([programs / "postgres", *where, *options], log, port=port, user=user, cwd=data)
        self.url = f"postgresql://fechner@127.0.0.1:{port}"

    def is_ready(self):
        return not subprocess.call(
            [
                postgres_bin() / "pg_isready",
                "-q",
                "-U",
                "fechner",
                "-d",
                "postgres",
                "-h",
                "127.0.0.1",
                "-p",
                str(self.port),
            ]
        )

    def new_database(self, name):
        import psycopg

        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as database:
            database.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def kill(self):
        """All of it at once, as in a power cut."""
        backends = self.below()
        super().kill()
        for backend in backends:
            with suppress(psutil.Error):
                backend.kill()
        psutil.wait_procs(backends, 2)

    def stop(self):
        super().stop(signal.SIGQUIT)


class Redis(Service):
    def __init__(self, log, options=("--save", "")):
        port = free_port()
        command = [redis_server(), "--bind", "127.0.0.1", "--port", port, *options]
        super().__init__(command, log, port=port, cwd=Path(log).parent)


class ObjectStore(Service):
    """MinIO, with one bucket."""

    def __init__(self, folder, log):
        port, secret = free_port(), "object-store-secret-key"
        (data := Path(folder, "minio") / "lab").mkdir(parents=True)
        own = {"MINIO_ROOT_USER": "fechner", "MINIO_ROOT_PASSWORD": secret, "MINIO_UPDATE": "off", "HOME": str(folder)}
        command = [minio(), "server", "--quiet", "--address", f"127.0.0.1:{port}", data.parent]
        super().__init__(command, log, own | {"MINIO_BROWSER": "off", "MINIO_CI_CD": "on"}, port)
        self.variables = {
            "FECHNER_STORAGE_URL": "s3://lab/fechner",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "fechner",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
        }

    def is_ready(self):
        import httpx

        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/minio/health/cluster", trust_env=False).is_success

    def stop(self):
        if self.process:
            self.kill()

    def keys(self, beginning=""):
        top = Path(self.command[-1], "lab/fechner")
        found = (file.parent.relative_to(top).as_posix() for file in top.rglob("xl.meta"))
        return sorted(key for key in found if key.startswith(beginning))
