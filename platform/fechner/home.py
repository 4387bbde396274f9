"""The folder that holds all of an installation's state."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock

from experiments.datasets.files import atomically

SECRET_KEY_FILE = "secret-key"


def home_folder() -> Path:
    home = Path(os.environ.get("FECHNER_HOME") or "~/.fechner").expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    """Made on first use. It signs participants' tokens, so a new one would lock out all who are mid-study."""
    path = home / SECRET_KEY_FILE
    if not path.exists():
        with FileLock(home / "locks" / SECRET_KEY_FILE):
            if not path.exists():
                with atomically(path) as scratch, scratch.open("x") as file:
                    scratch.chmod(0o600)
                    file.write(secrets.token_urlsafe(48))
                    file.flush()
                    os.fsync(file.fileno())
    return path.read_text().strip()


@contextmanager
def marked_as_serving(home: Path) -> Iterator[None]:
    """Any number of processes may be, and the mark ends with each."""
    with _serving_mark(home) as mark:
        fcntl.flock(mark, fcntl.LOCK_SH)
        yield


def is_serving(home: Path) -> bool:
    with _serving_mark(home) as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _serving_mark(home: Path) -> IO[str]:
    (home / "locks").mkdir(exist_ok=True)
    return (home / "locks" / "serving").open("a+")
