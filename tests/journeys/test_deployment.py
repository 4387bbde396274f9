"""The compose file's services, behind its proxy, on real PostgreSQL, Redis and S3. No two share a folder."""

import subprocess
import zipfile
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.dashboard import has_status, inspect, log_in, points
from tests.support.deployments import DOCKER, Embedded, Scaled, compose_config
from tests.support.drill import TRAIN
from tests.support.experiments import write_experiment
from tests.support.load import DESIGN, Load, stored_answers
from tests.support.programs import eventually
from tests.support.servers import open_folder
from tests.support.visitor import Visitor

SECRETS = ("FECHNER_DOMAIN", "FECHNER_SECRET_KEY", "FECHNER_ADMIN_PASSWORD", "POSTGRES_PASSWORD", "REDIS_PASSWORD")


def test_the_compose_files_are_valid_and_have_no_default_secret():
    given = dict.fromkeys(SECRETS, "given")
    services = compose_config(given, "compose.gpu.yaml")["services"]
    assert services["trainer"]["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"
    public = [name for name, service in services.items() for port in service.get("ports", ()) if "host_ip" not in port]
    assert set(public) == {"proxy"}
    stages = {stage.split()[2]: stage for stage in (DOCKER / "Dockerfile").read_text().split("\nFROM ")[1:]}
    for name in ("web", "exports", "trainer"):
        assert "\nUSER 1000\n" in stages[services[name]["build"]["target"]]
    for name in SECRETS:
        with pytest.raises(ValueError, match=name):
            compose_config(given | {name: ""})


def holders(lab, pattern):
    return {path.relative_to(lab.disk).parts[0] for path in lab.disk.glob(f"*/{pattern}")}


def test_from_upload_to_report_to_backup_on_hosts_that_share_no_folder(new_page, tmp_path, glyphs):
    with ExitStack() as running:
        lab = running.enter_context(Scaled(tmp_path, running.enter_context(open_folder())))
        assert subprocess.run([lab.slim, "-c", "import torch"], capture_output=True).returncode
        study = lab.open_study(glyphs, DESIGN)
        with Load(lab, study, people=4, pause_s=0.2) as load:
            Visitor(new_page(ignore_https_errors=True)).begin(study["link"]).answer()
            lab.until(lambda: load.finished)
            dataset = lab.export(study["id"])
            sweep = train_on_both_workers(lab, page := new_page(ignore_https_errors=True), study, dataset)
            before = dict(load.acknowledged)
            backed_up = lab.run("backup", tmp_path / "backup", on="exports")
            assert backed_up.returncode == 0, backed_up.stderr
            assert len(load.acknowledged) > len(before)

        results = lab.client.get(f"/api/v1/sweeps/{sweep}/files/results.csv").text
        import_through_either_web_server(lab, page, glyphs)
        is_fit_to_be_public(lab)
        an_erasure_reaches_every_host(lab, page, dataset)
        assert "Traceback" not in (logs := lab.logs()) and "ERROR" not in logs
        assert not [secret for secret in (*lab.secrets.values(), *load.tokens, "recruited-") if secret in logs]

    (tmp_path / "laptop").mkdir()
    laptop = Embedded(tmp_path / "laptop", tmp_path / "laptop")
    restored = laptop.run("restore", tmp_path / "backup")
    assert "counts and hashes match" in restored.stdout, restored.stderr
    laptop.password = lab.password
    with laptop:
        answers = stored_answers(laptop)
        assert before.items() <= answers.items()
        assert len(answers.items() - load.acknowledged.items()) == 1  # the browser's
        assert laptop.client.get(f"/api/v1/sweeps/{sweep}/files/results.csv").text == results
        assert laptop.client.get(f"/api/v1/datasets/{dataset['id']}/files/zip").is_success
        going_on = httpx.post(
            f"{laptop.url}/api/participant/next", headers={"authorization": f"Bearer {load.tokens[0]}"}
        )
        assert going_on.json()["status"] == "complete"


def train_on_both_workers(lab, page, study, dataset):
    launch = {"dataset": dataset["id"], "train": TRAIN | {"epochs": 20, "seeds": 2}}
    launch["evaluate"] = [{"kind": "few-shot", "shots": [1]}]
    sweep = lab.api("sweeps", json=launch)["id"]
    log_in(page, lab, password=lab.password)
    page.goto(f"{lab.url}/dashboard/sweeps/{sweep}/")
    lab.until(lambda: all(lab.services[name].below("training.engine") for name in lab.workers))
    fetched = {path: path.stat().st_ino for path in lab.disk.glob(f"trainer-*/datasets/{dataset['hash']}")}
    lab.export(study["id"])
    assert lab.api(f"sweeps/{sweep}")["status"] == "running"  # the export did not wait
    has_status(page, "done")
    assert points(page) and holders(lab, "sweeps/*/models/source/*/*/seed-*/backbone.safetensors") == {*lab.workers}
    assert len(fetched) == 2 and all(path.stat().st_ino == inode for path, inode in fetched.items())
    assert len([key for key in lab.bucket.keys("sweeps/") if key.endswith("backbone.safetensors")]) == 4
    assert not holders(lab, f"datasets/{dataset['hash']}") & {*lab.web}

    page.click("td a:has-text('%')")
    inspect(page, "run")
    assert page.request.get(lab.url + page.locator("main img").first.get_attribute("src")).ok
    page.goto(f"{lab.url}/dashboard/sweeps/")
    expect(page.locator("#workers")).to_contain_text("Exports only")
    inspect(page, "training-scaled")
    return sweep


def import_through_either_web_server(lab, page, glyphs):
    write_experiment(lab.folder, glyphs)
    page.goto(f"{lab.url}/dashboard/datasets/import/")
    page.fill("[name=name]", "uploaded")
    page.set_input_files("[name=responses]", lab.folder / "trials.csv")
    page.set_input_files("[name=images]", lab.folder / "images.zip")
    page.click("button:text-is('Upload')")
    page.select_option("[name=rt_unit]", "ms")
    page.click("button:text-is('Import')")
    has_status(page, "done")
    with page.expect_download() as download:
        page.click("a:has-text('The whole dataset')")
    assert len([name for name in zipfile.ZipFile(download.value.path()).namelist() if "images/" in name]) == 80
    assert not lab.bucket.keys("uploads/")


def is_fit_to_be_public(lab):
    assert "no issues (0 silenced)" in lab.run("check", "--deploy").stdout
    examined = lab.run("doctor", SSL_CERT_FILE=str(lab.certificate))
    assert examined.returncode == 0 and "1 for exports; 2 for training" in examined.stdout, examined.stdout
    assert 'fechner_workers{jobs="training"} 2.0' in lab.client.get("/metrics").text
    headers = lab.client.get("/dashboard/login/").headers
    assert "max-age" in headers["strict-transport-security"] and "Secure" in headers["set-cookie"]
    stranger = lab.run("worker", on="trainer-a", FECHNER_STORAGE_URL="")
    assert stranger.returncode and "does not hold this database's files" in stranger.stderr


def an_erasure_reaches_every_host(lab, page, dataset):
    ((session,),) = lab.query(f"SELECT min(session_id) FROM runs_dataset_sessions WHERE dataset_id = {dataset['id']}")
    assert len(holders(lab, f"**/{dataset['hash']}")) >= 4
    page.goto(f"{lab.url}/dashboard/sessions/{session}/")
    page.fill("[name=confirmation]", "erase")
    page.click("button[value=erase]")
    eventually(lambda: not holders(lab, f"*/{dataset['hash']}") | holders(lab, f"cache/*/{dataset['hash']}"))
    assert not lab.bucket.keys(f"datasets/{dataset['hash']}") and not holders(lab, "uploads/*")
