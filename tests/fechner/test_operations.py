"""Backups, the move to PostgreSQL and a bucket, and what `doctor` and a misconfigured host say."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.support.deployments import DOCKER, Embedded
from tests.support.installation import Installation
from tests.support.load import DESIGN, Load, stored_answers
from tests.support.programs import free_port
from tests.support.remote import RemotePerson
from tests.support.servers import ObjectStore, Postgres, Service, open_folder

UNSENT_BONUS = (
    "INSERT INTO payments_payout (study_id, route, state, people, amount, cost, confirmed_by, confirmed_at, note) "
    "VALUES (1, 'bonus', 'queued', 1, 1.5, 2, 'admin', '2027-01-01 00:00:00', '')"
)


def hashes(folder):
    files = (file for part in ("images", "datasets") for file in (folder / part).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def fails_with(done, words):
    assert done.returncode and words in done.stderr and "Traceback" not in done.stderr, done.stderr


def test_a_backup_under_load_restores_and_then_moves_to_postgresql_and_a_bucket(tmp_path, glyphs):
    backup = tmp_path / "backup"
    with Embedded(tmp_path, tmp_path) as lab:
        study = lab.open_study(glyphs, DESIGN)
        with Load(lab, study, people=6, pause_s=0.05) as load:
            lab.until(lambda: load.finished)
            lab.export(study["id"])
            lab.query(UNSENT_BONUS)
            before = dict(load.acknowledged)
            assert lab.run("backup", backup).returncode == 0
        assert len(before) < len(load.acknowledged) and backup.stat().st_mode & 0o777 == 0o700
        fails_with(lab.run("restore", backup), "Fechner is running")

    (tmp_path / "new").mkdir()
    new = Installation(tmp_path / "new")
    damaged = shutil.copytree(backup, tmp_path / "damaged")
    (picture := next((damaged / "images").iterdir())).write_bytes(b"rot")
    fails_with(new.run("restore", damaged), f"{picture} is missing, or has changed")
    assert "counts and hashes match" in new.run("restore", backup).stdout
    answers, listed = stored_answers(new), json.loads((backup / "backup.json").read_text())
    assert before.items() <= answers.items() <= load.acknowledged.items()
    assert len(answers) == listed["tables"]["studies_response"][0]
    assert hashes(new.home) == hashes(tmp_path / "serve") != {}
    assert new.query("SELECT state FROM payments_payout") == [("unknown",)]
    fails_with(new.run("restore", backup), "nothing is ever overwritten")

    with (
        open_folder() as disk,
        Postgres(disk, tmp_path / "log") as postgres,
        ObjectStore(disk, tmp_path / "log") as store,
    ):
        new.environment["FECHNER_DATABASE_URL"] = postgres.new_database("moved")
        fails_with(new.run("serve"), "Run `move_database`")
        assert "count and hash match" in new.run("move_database").stdout
        forgetful = Installation(new.folder)
        fails_with(forgetful.run("serve"), "holds another one's files")
        new.environment |= store.variables
        assert new.run("backup", tmp_path / "second").returncode == 0  # naming the bucket is what moves the files
        assert hashes(tmp_path / "second") == hashes(backup)
        laptop = Installation(tmp_path, **new.environment | {"FECHNER_HOME": str(tmp_path / "serve")})
        fails_with(laptop.run("worker"), "holds another installation's files")
        with psycopg.connect(new.environment["FECHNER_DATABASE_URL"]) as database:
            assert {
                pk: (a, b) for pk, a, b in database.execute("SELECT id, response, rt_ms FROM studies_response")
            } == answers
        assert set(hashes(new.home)) <= set(store.keys())

        # A host with nothing but the variables serves the study on, and admits newcomers under fresh ids.
        shutil.rmtree(new.home)
        fails_with(new.run("serve"), "secret key is not the database's")
        new.environment |= {"FECHNER_SECRET_KEY": (backup / "secret-key").read_text(), "FECHNER_JOBS": "none"}
        with new, httpx.Client(base_url=f"{new.url}/api/participant/", trust_env=False) as person:
            new.serve()
            assert person.get(f"pictures/{load.tokens[1]}/0").content.startswith(b"\x89PNG")
            assert RemotePerson(f"{new.url}/s/{load.slug}/").finish()["status"] == "complete"
        fails_with(new.run("worker"), "FECHNER_JOBS is none")


def test_doctor_names_each_broken_part_and_hides_passwords(tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    lab = Installation(
        tmp_path,
        FECHNER_DATABASE_URL=f"postgresql://lab:database-password@{nowhere}/lab",
        FECHNER_BROKER_URL=f"redis://:broker-password@{nowhere}",
        FECHNER_STORAGE_URL="s3://lab",
        AWS_ENDPOINT_URL=f"http://{nowhere}",
        AWS_ACCESS_KEY_ID="lab",
        AWS_SECRET_ACCESS_KEY="bucket-password",
        FECHNER_HOST="0.0.0.0",
    )
    examined = lab.run("doctor")
    faults = {line.split()[1]: line for line in examined.stdout.splitlines() if line.startswith("FIX")}
    assert examined.returncode == 1 and faults.keys() == {"database", "broker", "storage", "address"}
    assert "FECHNER_DATABASE_URL" in faults["database"] and "refused" in faults["database"]
    assert "AWS_ENDPOINT_URL" in faults["storage"] and "-password" not in examined.stdout + examined.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [("FECHNER_JOBS", "trainer"), ("FECHNER_WEB_PROCESSES", "two"), ("FECHNER_SECRET_KEY", "short"),
     ("FECHNER_STORAGE_URL", "https://bucket"), ("FECHNER_CACHE_GB", "nan")],
)  # fmt: skip
def test_a_bad_setting_is_named(tmp_path, name, value):
    fails_with(Installation(tmp_path, **{name: value}).run("serve"), name)


def test_the_slurm_script_starts_a_worker_that_leaves_when_idle(tmp_path):
    lab = Installation(tmp_path)
    (variables := tmp_path / "worker.env").write_text(f"FECHNER_HOME={lab.home}\n")
    environment = lab.environment | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "IDLE_MINUTES": "0.01",
    }
    del environment["FECHNER_HOME"]
    with Service(["bash", DOCKER / "worker.sbatch", variables], lab.log, environment) as worker:
        assert worker.process.wait(60) == 0
    assert "takes training, on CPU" in lab.log.read_text() and not lab.query("SELECT * FROM runs_worker")
