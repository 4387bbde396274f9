"""Failures that pass: a database that restarts, a bucket that is out of reach."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection

T = TypeVar("T")
RETRY_EVERY_S = 1
logger = logging.getLogger(__name__)
shutting_down = threading.Event()


class StorageUnavailable(Exception):
    pass


DATABASE_OUTAGES = (OperationalError, InterfaceError)
OUTAGES = (*DATABASE_OUTAGES, StorageUnavailable)


def patiently(act: Callable[[], T]) -> T:
    """Repeat it until the database is back, or this process is told to stop. It must be safe to repeat."""
    has_warned = False
    while True:
        try:
            return act()
        except DATABASE_OUTAGES as error:
            connection.close()
            if not has_warned:
                logger.warning("Waiting for the database: %s", error)
                has_warned = True
            if shutting_down.wait(RETRY_EVERY_S):
                raise


def release_connection() -> None:
    """For threads that live long and mostly sleep, so that they leave PostgreSQL's connections to others."""
    if connection.vendor == "postgresql":
        connection.close()
