"""From a participant's first click to a report, on a real `serve` with its Celery worker."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import export_demo, has_status, inspect, launch, log_in, points
from tests.support.experiments import RESPONSES, TRAIN, write_experiment
from tests.support.installation import Installation, descendants, is_running
from tests.support.programs import eventually
from tests.support.visitor import Visitor

CHECKOUT = Path(__file__).parents[2]


def trainers(lab):
    return [pid for pid, command in descendants(lab.process.pid).items() if "training.engine" in command]


def test_take_the_demo_then_export_train_and_watch(new_page, tmp_path):
    with Installation(tmp_path) as lab:
        lab.serve()
        visitor, page, requests = Visitor(new_page()), new_page(), []
        for watched in (visitor.page, page):
            watched.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
        code = visitor.begin(lab.printed("Demo study")).finish()
        assert [pk for (pk,) in lab.query("SELECT id FROM studies_response")] == visitor.answered
        assert len(visitor.answered) == 4 + 24 + 2 + 1

        log_in(page, lab)
        expect(page.locator(".fechner")).to_contain_text("24 of")
        assert lab.query("SELECT codes ->> 'complete' FROM studies_study") == [(code,)]
        export_demo(page)
        dataset_page = page.url

        launch(page, epochs=2000)
        page.evaluate("window.neverReloaded = true")
        first = eventually(lambda: points(page), 90)
        eventually(lambda: points(page) > first, 60)
        assert page.evaluate("window.neverReloaded") and page.inner_text("#status") == "running"
        (trainer,) = trainers(lab)
        assert "worker" in next(
            command for pid, command in descendants(lab.process.pid).items() if trainer in descendants(pid)
        )
        page.click("text=Cancel")
        has_status(page, "cancelled")
        assert not is_running(trainer)

        page.goto(dataset_page)
        launch(page, models="resnet81")
        has_status(page, "failed")
        expect(page.locator("#error")).to_contain_text("timm has no model 'resnet81'")

        page.goto(dataset_page)
        launch(page, transfer_to="demo-other-alphabet", seeds=2, epochs=10)
        eventually(lambda: points(page), 90)
        lab.process.terminate()  # the sweep, and the open page, must both carry on by themselves
        lab.process.wait(20)
        assert lab.query("SELECT status FROM runs_sweep WHERE id = 3") == [("queued",)]
        lab.serve()
        has_status(page, "done")
        assert page.locator("td:has-text('%')").count() == 2 * 4 * 3
        page.click("text=Read the report")
        expect(page.locator("main")).to_contain_text("transferred to demo-other-alphabet")
        assert all(url.startswith(lab.url) for url in requests)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_serves_and_runs_a_file(new_page, tmp_path, glyphs, origin):
    source = f"git+{CHECKOUT.as_uri()}"
    if origin == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, CHECKOUT], check=True
        )
        (source,) = tmp_path.glob("*.whl")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    # Borrows the libraries, which are gigabytes. Our own editable install does not come along.
    (next(venv.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip = [venv / "bin/python", "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([*pip, source], check=True, cwd=tmp_path)
    where = subprocess.check_output(
        [venv / "bin/python", "-c", "import fechner; print(fechner.__file__)"], cwd=tmp_path, text=True
    )
    assert where.startswith(str(venv))

    with Installation(tmp_path, command=[venv / "bin/fechner"]) as lab:
        lab.serve()
        Visitor(new_page()).begin(lab.printed("Demo study")).answer()
        eventually(lambda: lab.query("SELECT id FROM studies_response"))
        if origin == "git":  # pip has built the same wheel from it
            return
        done = lab.run("run_experiment", write_experiment(tmp_path, glyphs, RESPONSES, TRAIN))
        assert done.returncode == 0, done.stderr
        assert "psi against control" in (tmp_path / "results/glyphs/report.html").read_text()
        log_in(page := new_page(), lab)
        page.click(".fechner a:text-is('glyphs')")
        eventually(lambda: points(page))


def test_upload_map_import_and_download(new_page, tmp_path, glyphs):
    write_experiment(tmp_path, glyphs)
    (trials := tmp_path / "trials.csv").write_text(trials.read_text().replace("image,", "picture,", 1) + "c,,,\n")
    with Installation(tmp_path) as lab:
        log_in(page := new_page(), lab.serve())
        page.click("text=Import data")
        inspect(page, "import")
        page.fill("[name=name]", "uploaded")
        page.set_input_files("[name=responses]", trials)
        page.set_input_files("[name=images]", shutil.make_archive(tmp_path / "images", "zip", glyphs))
        page.click("button:text-is('Upload')")
        expect(page.locator(".callout.error")).to_contain_text("trials.csv: the naming task needs a column for 'image'")
        inspect(page, "dataset-mapping")
        page.select_option("[name=column_image]", "picture")
        page.click("text=Update the preview")
        expect(page.locator("#preview")).to_contain_text("glyph-01/01.png")

        page.click("button:text-is('Import')")
        has_status(page, "failed")
        expect(page.locator(".callout.error")).to_contain_text("is in 's' or 'ms'")
        assert str(lab.home) not in page.content()
        page.select_option("[name=rt_unit]", "ms")
        page.click("button:text-is('Import')")
        has_status(page, "done")
        expect(page.locator(".prose-line")).to_contain_text("160 trials of the naming task, from 2 participants")
        with page.expect_download() as download:
            page.click("a:text-is('Rows not used')")
        assert "trials.csv,162,162,shows no stimuli" in download.value.path().read_text()
        assert not list((lab.home / "uploads").iterdir())
