"""The folder that holds all of an installation's state."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from experiments.datasets.files import atomically


def home_folder() -> Path:
    home = Path(os.environ.get("FECHNER_HOME") or "~/.fechner").expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    """Made on first use. It signs participants' tokens, so a new one would lock out all who are mid-study."""
    path = home / "secret-key"
    with FileLock(home / "secret-key.lock"):
        if not path.exists():
            with atomically(path) as scratch:
                scratch.touch(mode=0o600)
                scratch.write_text(secrets.token_urlsafe(48))
    return path.read_text().strip()
