"""Finding the programs that some tests need."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

# Where .ci/run puts the programs that Debian lacks.
TOOLS = Path(__file__).parents[2] / ".tools/bin"
HOW_TO_GET = {
    "Chromium": "`apt install chromium` or `brew install --cask chromium`, or set FECHNER_CHROMIUM",
    "PostgreSQL": "`apt install postgresql` or `brew install postgresql`",
    "Redis": "`apt install redis-server` or `brew install redis`",
    "MinIO": "`micromamba install -c conda-forge minio-server`",
    "Caddy": "`micromamba install -c conda-forge caddy`",
    "Docker Compose": "`micromamba install -c conda-forge docker-compose`",
}


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must not skip: {reason}")
    pytest.skip(reason)


def _first(what, candidates):
    found = next((path for name in candidates if name and (path := shutil.which(name))), None)
    if not found:
        missing(f"{what} is missing: {HOW_TO_GET[what]}")
    return Path(found)


def chromium():
    return _first("Chromium", [os.environ.get("FECHNER_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"])


def postgres_bin():
    return _first("PostgreSQL", ["initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]).resolve().parent


def redis_server():
    return _first("Redis", ["redis-server"])


def minio():
    return _first("MinIO", ["minio", TOOLS / "minio"])


def caddy():
    return _first("Caddy", [TOOLS / "caddy", "caddy"])


def compose():
    """It only reads the files, and so needs no Docker engine."""
    return [_first("Docker Compose", [TOOLS / "docker-compose", "docker-compose"])]


def launch_chromium(playwright, *flags):
    return playwright.chromium.launch(executable_path=chromium(), args=["--disable-quic", *flags])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, timeout_s=20, pause=time.sleep):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {timeout_s} s"
        pause(0.05)
    return value
