"""The store of stimuli, in which each is named by its content."""

from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from experiments.datasets.records import Stimulus
from experiments.hosting import storage


def _paths(stimuli: Iterable[Stimulus]) -> set[Path]:
    return {settings.IMAGE_STORE / stimulus.file for stimulus in stimuli if stimulus.file}


def put_images(stimuli: Iterable[Stimulus]) -> None:
    storage.put_new(settings.IMAGE_STORE, _paths(stimuli))


def fetch_images(stimuli: Iterable[Stimulus]) -> None:
    storage.fetch_all(_paths(stimuli))


def fetch_image(file: str) -> Path:
    return storage.fetch(settings.IMAGE_STORE / file)
