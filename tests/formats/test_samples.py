"""What each released format stored still opens whole."""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import torch
from django.db.migrations.loader import MigrationLoader

from experiments.datasets.errors import InputError
from experiments.datasets.folder import FORMAT_VERSION, PsychDataset
from experiments.datasets.sections import read_file
from fechner.operations.installation import DATABASE_FORMAT
from tests.support.installation import Installation
from training.engine.checkpoint import Checkpoint
from training.engine.events import Point, Run
from training.engine.plan import Plan
from training.engine.results import CHECKPOINT_FORMAT, RECORD, read_record
from training.engine.sweep import run_sweep

USE_ALL_OF_IT = """
from django.contrib.auth.models import User
from django.test import Client
from experiments.studies.export import export_study
from experiments.studies.models import Study
from fechner.operations.installation import open_installation
from training.runs.models import Dataset

open_installation()
client = Client(HTTP_HOST="localhost")
client.force_login(user := User.objects.create_user("reader"))
(study := Study.objects.get()).project.memberships.create(user=user, role=3)
run = "sweeps/1/runs/source/prednet/psi/0/"
pages = ["studies/1/", "sessions/1/", "datasets/1/", "datasets/1/files/zip", "sweeps/1/files/report.html", run]
assert {client.get(f"/dashboard/{page}").status_code for page in [*pages, run + "files/weights.zip"]} == {200}
assert list(export_study(study).trials()) == list(Dataset.objects.get().frozen.trials())
"""
EVERY_FORMAT = pytest.mark.parametrize("number", range(1, DATABASE_FORMAT + 1))


def unpack(number, folder):
    zipfile.ZipFile(Path(__file__).with_name(f"database-{number}.zip")).extractall(folder)
    return folder


def rows(home, sql):
    with closing(sqlite3.connect(home / "fechner.sqlite3")) as database:
        return database.execute(sql).fetchall()


@EVERY_FORMAT
def test_a_stored_home_is_migrated_and_gives_the_same_trials(number, tmp_path):
    lab = Installation(unpack(number, tmp_path))
    answers = rows(lab.home, "SELECT * FROM studies_response")
    used = lab.run("shell", "--no-imports", "-c", USE_ALL_OF_IT)
    assert used.returncode == 0, used.stderr
    assert rows(lab.home, "SELECT * FROM studies_response") == answers != []
    assert rows(lab.home, "SELECT format_version FROM fechner_installation") == [(DATABASE_FORMAT,)]


@EVERY_FORMAT
def test_a_stored_checkpoint_is_resumed_where_it_stopped(number, tmp_path):
    plan, events = read_file(unpack(number, tmp_path) / "plan.toml", Plan), []
    PsychDataset(plan.dataset).verify()
    (path,) = (tmp_path / "killed/unfinished").glob("*/*/0")
    state = Checkpoint(path).read()
    (history,) = state["histories"]
    history["points"][0][1]["train_loss"] = 123.0  # training anew would not report this
    Checkpoint(path).write(state)
    run_sweep(plan, tmp_path / "killed", tmp_path / "cache", events.append)
    points = [event for event in events if isinstance(event, Point) and event.run.arm == "control"]
    assert points[0].values["train_loss"] == 123 and [point.step for point in points] == [1, 2, 3, 4, 5, 6]
    (sweep,) = (tmp_path / "home/sweeps").iterdir()
    record = read_record(sweep, Run(dataset="source", model="prednet", arm="psi", seed=0))
    assert f"psi,0,top1,,{record.metrics['top1']}" in (tmp_path / "results.csv").read_text()


def test_the_newest_sample_has_todays_formats(tmp_path):
    """If this fails, raise DATABASE_FORMAT and run make_sample.py."""
    home = unpack(DATABASE_FORMAT, tmp_path) / "home"
    assert set(MigrationLoader(None).graph.nodes) == set(rows(home, "SELECT app, name FROM django_migrations"))
    for file, version in (("manifest.json", FORMAT_VERSION), (RECORD, CHECKPOINT_FORMAT)):
        assert {json.loads(path.read_text())["format_version"] for path in home.rglob(file)} == {version}


def test_what_a_newer_fechner_stored_is_refused(tmp_path):
    lab = Installation(unpack(DATABASE_FORMAT, tmp_path))
    lab.query("UPDATE fechner_installation SET format_version = 99")
    assert "made by a newer Fechner (format 99)" in lab.run("serve").stderr
    torch.save({"format_version": 99}, tmp_path / "checkpoint")
    with pytest.raises(InputError, match="newer Fechner"):
        Checkpoint(tmp_path / "checkpoint").read()
