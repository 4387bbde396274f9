import os
import time

import pytest

from experiments.projects.models import default_project
from fechner.operations import caches
from training.runs.models import Dataset, Sweep

pytestmark = pytest.mark.django_db


@pytest.fixture
def home(settings, tmp_path):
    for name in (
        "IMAGE_STORE",
        "DATASETS",
        "UPLOADS",
        "SWEEPS",
        "CACHE",
        "PICTURE_CACHE",
        "DECODED_CACHE",
        "TABLES_CACHE",
    ):
        setattr(settings, name, tmp_path / getattr(settings, name).relative_to(settings.FECHNER_HOME))
    return tmp_path


def fill(home, ages_h):
    for name, hours in ages_h.items():
        (file := home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(1000))
        for path in (file, file.parent):
            os.utime(path, (time.time() - 3600 * hours,) * 2)


def left(home):
    return {file.relative_to(home).as_posix() for file in home.rglob("*") if file.is_file()}


def test_the_least_recently_used_goes_first_and_stored_data_never_does(home, settings):
    kept = {"images/a.png": 99, "datasets/a/manifest.json": 99, "sweeps/a/report.html": 99, "cache/.partial-new": 1}
    kept |= {"cache/decoded/new/values": 1, "cache/pictures/new.png": 2}
    fill(home, kept | {"cache/decoded/old/values": 4, "cache/pictures/old.png": 3, "datasets/.partial-old/file": 30})
    settings.CACHE_BYTES = 2500
    caches.trim()
    assert left(home) == kept.keys()


def test_with_a_bucket_copies_go_too_unless_they_are_in_use(home, settings):
    settings.STORAGE_URL, settings.CACHE_BYTES = "s3://never-reached", 0
    dataset = Dataset.objects.create(project=default_project(), hash="needed", status="done")
    Sweep.objects.create(project=dataset.project, dataset=dataset, key="running", plan={}, status="running")
    kept = {"datasets/needed/manifest.json": 99, "sweeps/running/unfinished": 99, "images/just-read.png": 2}
    fill(home, kept | {"datasets/other/manifest.json": 2, "sweeps/done/report.html": 2, "images/old.png": 30})
    caches.trim()
    assert left(home) == kept.keys()
