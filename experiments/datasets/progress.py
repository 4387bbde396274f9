"""Slow steps report through a callback, so that they need not know who is watching."""

import time
from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many are done, and how many there are."""


def unwatched(activity: str, done: int, total: int) -> None:
    """The `Progress` of a step that nobody watches."""


def throttled(progress: Progress, interval_s: float = 0.25) -> Progress:
    """Passes on the end of each activity, and a few calls a second besides."""
    due = 0.0

    def limited(activity: str, done: int, total: int) -> None:
        nonlocal due
        if done == total or time.monotonic() >= due:
            due = time.monotonic() + interval_s
            progress(activity, done, total)

    return limited
