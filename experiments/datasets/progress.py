"""Slow steps report through a callback, so that they need not know who is watching."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many are done, and how many there are."""


def unwatched(activity: str, done: int, total: int) -> None:
    """The `Progress` of a step that nobody watches."""
