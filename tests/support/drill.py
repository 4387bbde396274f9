"""Breaking each part of a running installation, in a seeded order, under participants and a sweep."""

import csv
import io
import os
import random
import subprocess
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.support.dashboard import log_in
from tests.support.load import DESIGN, Load, stored_answers
from tests.support.programs import missing
from training.engine.plan import Plan
from training.engine.sweep import run_sweep

TRAIN = {"models": ["test_resnet"], "pretrained": False, "image_size": 32, "arms": ["control", "psi"], "seeds": 2}
QUICK_RECOVERY = {"FECHNER_LOST_AFTER_S": "4"}


@contextmanager
def small_disk(megabytes=600):
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]).returncode:
            missing("the drill fills a disk of its own, and only root on Linux can mount one")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Drill:
    def __init__(self, lab, page, seed, epochs, outage_s):
        self.lab, self.page, self.rng, self.outage_s = lab, page, random.Random(seed), outage_s
        self.epochs, self.sweeps, self.failures, self.recoveries_s = epochs, {}, [], {}
        self.refused_by_disk = []

    def run(self, images, people, rounds):
        lab, page = self.lab, self.page
        study = lab.open_study(images, DESIGN)
        faults = [self.kill_web, self.kill_worker, self.kill_trainer, self.fill_disk]
        faults += [self.restart_redis, self.restart_postgres, self.restart_bucket] * ("postgres" in lab.services)
        with Load(lab, study, people, pause_s=0.4) as self.load:
            lab.until(lambda: self.load.finished)
            self.dataset = lab.export(study["id"])
            log_in(page, lab, password=lab.password)
            watch = page.context.new_page()
            watch.goto(f"{lab.url}/dashboard/studies/{study['id']}/")
            watch.evaluate("window.neverReloaded = true")
            for fault in [fault for _ in range(rounds) for fault in self.rng.sample(faults, len(faults))]:
                self._await_training()
                time.sleep(self.rng.uniform(0, 0.5))
                fault()
                began, count = time.monotonic(), len(self.load.acknowledged)
                lab.until(lambda count=count: len(self.load.acknowledged) > count + people)
                self.recoveries_s.setdefault(fault.__name__, []).append(round(time.monotonic() - began, 1))
            lab.until(self._is_done, 300)

        assert stored_answers(lab) == self.load.acknowledged and self.load.repeats
        ((included,),) = lab.query("SELECT count(*) FROM studies_session WHERE included")
        expect(watch.locator("#included")).to_have_text(f"{included:,}")
        expect(page.locator("#status")).to_have_text("done")
        for open_page in (page, watch):
            expect(open_page.locator("#offline")).to_be_hidden()
            assert open_page.evaluate("window.neverReloaded")
        for sweep, train in self.sweeps.items():
            self._check_runs(sweep, train)
        assert page.locator("td a:has-text('%')").count() == 2 * TRAIN["seeds"]
        assert not [secret for secret in ("recruited-", lab.password, *self.load.tokens) if secret in lab.logs()]
        return {
            "acknowledged": len(self.load.acknowledged),
            "repeated_requests": self.load.repeats,
            "refused_by_a_full_disk": self.refused_by_disk,
            "runs": len(self.sweeps) * 2 * TRAIN["seeds"],
            "sweep_failures": self.failures,
            "answers_flow_again_s": self.recoveries_s,
        }

    def _is_done(self):
        """A sweep that has failed must say why, on its open page too. It is then resumed."""
        path = f"sweeps/{max(self.sweeps)}"
        if (sweep := self.lab.api(path))["status"] == "failed":
            assert "disk" in sweep["error"] or "tried 3 times" in sweep["error"], sweep["error"]
            expect(self.page.locator("#error")).to_have_text(sweep["error"], timeout=20_000)
            self.failures.append(sweep["error"])
            self.lab.api(f"{path}/resume", json={})
        return sweep["status"] == "done"

    def _trainers(self):
        return [(name, one) for name in self.lab.workers for one in self.lab.services[name].below("training.engine")]

    def _await_training(self):
        def is_training():
            if not self.sweeps or self._is_done():
                train = TRAIN | {"epochs": self.epochs + len(self.sweeps)}
                sweep = self.lab.api("sweeps", json={"dataset": self.dataset["id"], "train": train})["id"]
                self.sweeps[sweep] = train
                self.page.goto(f"{self.lab.url}/dashboard/sweeps/{sweep}/")
                self.page.evaluate("window.neverReloaded = true")
            self.training = self._trainers()
            return self.training and self.lab.query("SELECT 1 FROM runs_piece WHERE status = 'running'")

        self.lab.until(is_training, 120)

    def kill_web(self):
        for name in self.lab.web:
            self.lab.services[name].kill()

    def kill_worker(self):
        service = self.lab.services[self.rng.choice(self.training)[0]]
        (worker,) = service.below("fechner worker") or [service]
        worker.kill()

    def kill_trainer(self):
        with suppress(psutil.NoSuchProcess):
            self.rng.choice(self.training)[1].kill()

    def restart_redis(self):
        self.lab.services["redis"].kill()
        time.sleep(self.outage_s)

    def restart_postgres(self):
        self.lab.postgres.kill()
        time.sleep(self.outage_s)

    def restart_bucket(self):
        self.lab.bucket.kill()
        stored = len(self.load.acknowledged)
        time.sleep(self.outage_s)
        assert len(self.load.acknowledged) > stored

    def fill_disk(self):
        """To the last byte, and until participants have been refused."""
        refused, began = self.load.repeats, time.monotonic()
        with (ballast := self.lab.disk / "ballast").open("wb") as file:

            def is_felt():
                room = os.statvfs(ballast)
                with suppress(OSError):
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, room.f_bavail * room.f_frsize)
                return self.load.repeats > refused and time.monotonic() - began > self.outage_s

            # A database may first reuse room that it has already, for longer than is worth waiting.
            self.lab.until(lambda: is_felt() or time.monotonic() - began > 2 * self.outage_s)
        self.refused_by_disk.append(self.load.repeats - refused)
        ballast.unlink()

    def _check_runs(self, sweep, train):
        """Each ended once, with the scores of a run that nothing disturbed."""
        lab, events = self.lab, []
        while later := lab.api(f"sweeps/{sweep}/events?after={events[-1]['id'] if events else 0}"):
            events += later
        ends = Counter(str(event["data"]["run"]) for event in events if event["data"]["type"] == "finished")
        assert list(ends.values()) == [1] * 2 * train["seeds"]

        if not (dataset := lab.folder / "dataset").exists():
            packed = lab.client.get(f"/api/v1/datasets/{self.dataset['id']}/files/zip").content
            zipfile.ZipFile(io.BytesIO(packed)).extractall(dataset)
        out = lab.folder / f"undisturbed-{sweep}"
        run_sweep(Plan.model_validate({"dataset": dataset, "train": train}), out, out / "cache", lambda event: None)
        results = lab.client.get(f"/api/v1/sweeps/{sweep}/files/results.csv").text
        assert list(csv.reader(results.splitlines())) == list(
            csv.reader((out / "results.csv").read_text().splitlines())
        )
        for run in lab.api(f"sweeps/{sweep}/runs")["items"]:
            path = f"source/test_resnet/{run['arm']}"
            packed = lab.client.get(f"/api/v1/sweeps/{sweep}/runs/{path}/{run['seed']}/files/weights.zip").content
            name = f"models/{path}/seed-{run['seed']}/backbone.safetensors"
            assert zipfile.ZipFile(io.BytesIO(packed)).read(name) == (out / name).read_bytes()
