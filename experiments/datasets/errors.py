"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """A user's file or setting cannot be used. The message is one line, and names the cause."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Words that point from a wrong name to the nearest known one."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0)
    if not nearest:
        return "there are none"
    return f"the nearest known is {by_lower_case[nearest[0]]!r}"


def first_few(items: Iterable[str], limit: int = 5) -> str:
    listed = list(items)
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more
