"""Reading settings from environment variables, with errors that name them."""

import os
from collections.abc import Collection
from importlib.util import find_spec

from django.core.exceptions import ImproperlyConfigured


def number(name: str, default: float, least: float, most: float, *, whole: bool = False) -> float:
    text = os.environ.get(name) or str(default)
    try:
        value = int(text) if whole else float(text)
    except ValueError:
        value = least - 1
    if not least <= value <= most:
        raise ImproperlyConfigured(f"{name} must be a number from {least:g} to {most:g}, not {text!r}")
    return value


def address(name: str, schemes: tuple[str, ...], library: str) -> str:
    """Of a server. It is never quoted, since it may hold a password."""
    if url := os.environ.get(name, ""):
        if not url.startswith(schemes):
            raise ImproperlyConfigured(f"{name} must start with {schemes[0]}")
        if not find_spec(library):
            raise ImproperlyConfigured(f'{name} needs more libraries; in a checkout, run: pip install ".[servers]"')
    return url


def secret(name: str, shortest: int) -> str:
    if 0 < len(text := os.environ.get(name, "").strip()) < shortest:
        raise ImproperlyConfigured(f"{name} needs at least {shortest} characters; `openssl rand -hex 32` makes enough")
    return text


def choices(name: str, known: Collection[str]) -> list[str]:
    """All of them by default."""
    text = os.environ.get(name, "").strip().lower()
    chosen = [] if text == "none" else text.replace(",", " ").split() or list(known)
    if set(chosen) - set(known):
        raise ImproperlyConfigured(f"{name} must be none, or list some of {', '.join(known)}; not {text!r}")
    return chosen
