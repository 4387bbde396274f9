"""Locks that span many transactions and all hosts. One ends with the process that holds it."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection
from filelock import FileLock


def alone_on_this_host(name: str) -> FileLock:
    return FileLock(settings.FECHNER_HOME / "locks" / name)


@contextmanager
def alone(name: str) -> Iterator[None]:
    if connection.vendor != "postgresql":
        with alone_on_this_host(name):
            yield
        return
    # A connection of its own, since the work inside may give its connection back to the pool.
    with _own_connection() as holder:
        holder.execute("SELECT pg_advisory_lock(%s)", [zlib.crc32(f"fechner {name}".encode())])
        yield


def _own_connection() -> Any:
    backend: Any = connection
    with backend.wrap_database_errors:
        return backend.Database.connect(**backend.get_connection_params(), autocommit=True)


def require_database() -> None:
    """Raises the real reason, where the pool would only time out."""
    if connection.vendor == "postgresql":
        _own_connection().close()
