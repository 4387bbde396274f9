"""Aligning and evaluating from the dashboard, on a real `serve`."""

import zipfile

import numpy as np
from playwright.sync_api import expect

from tests.support.dashboard import has_status, inspect, launch, log_in, points
from tests.support.datasets import triplet_dataset
from tests.support.installation import Installation


def test_align_then_evaluate_and_export(new_page, glyphs, tmp_path):
    triplets = triplet_dataset(glyphs, tmp_path, count=600)
    (tmp_path / "import.toml").write_text(f"name = 'triplets'\ndataset = '{triplets.folder}'\n")
    rdm = 1 - np.corrcoef(np.random.default_rng(0).normal(size=(80, 5)))
    rows = [",".join([stimulus.image, *map(str, row)]) for stimulus, row in zip(triplets.stimuli, rdm, strict=True)]
    (tmp_path / "rdm.csv").write_text("\n".join(rows))
    (tmp_path / "short.csv").write_text("\n".join(rows[1:]))

    with Installation(tmp_path) as lab:
        assert lab.run("run_experiment", "import.toml").returncode == 0
        log_in(page := new_page(), lab.serve())
        page.click(".fechner a:text-is('Psych-triplets')")
        inspect(page, "dataset-triplets")
        page.check("[value=humanguidenet]")
        launch(page, seeds=2)
        has_status(page, "done")
        assert points(page) and page.locator("[data-metric=val_triplet_accuracy]").count() == 1

        for file in ("short.csv", "rdm.csv"):
            page.select_option("[name=evaluate-kind]", "rsa")
            expect(page.locator("[name=evaluate-shots]")).to_be_hidden()
            page.set_input_files("[name=evaluate-rdm]", tmp_path / file)
            page.click("text=Launch evaluation")
            if file == "short.csv":
                expect(page.locator("#evaluate .error")).to_contain_text("short.csv: its shape is (79, 80)")
                assert str(lab.home) not in page.content()
        expect(page.locator(".evaluation tbody tr")).to_have_count(5, timeout=90_000)
        has_status(page, "done")
        assert not list(lab.home.glob("uploads/*")) and page.evaluate("progress.value === progress.max")

        inspect(page, "sweep-aligned")
        page.click("a[href$='glocal/1/']")
        expect(page.locator("#mistakes li").first).to_contain_text("People left out")
        inspect(page, "run-aligned")
        with page.expect_download(timeout=90_000) as download:
            page.click("text=As a Brain-Score plugin")
        assert any(name.endswith("head.safetensors") for name in zipfile.ZipFile(download.value.path()).namelist())
        page.go_back()
        page.click("text=Read the report")
        expect(page.locator("main")).to_contain_text("against those of rdm.csv")
