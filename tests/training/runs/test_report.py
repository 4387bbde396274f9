import base64
import csv
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import sem, ttest_rel

from tests.support import datasets
from training.engine.events import Run
from training.engine.plan import Plan
from training.engine.results import RunRecord
from training.engine.sweep import run_sweep
from training.runs.report.findings import findings_of
from training.runs.report.scale import Scale
from training.runs.report.tables import gains
from training.runs.report.writing import write_report


@pytest.fixture(scope="module")
def out(glyphs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    objects = datasets.glyph_dataset(glyphs, folder)
    lines = datasets.line_dataset(datasets.write_iam_lines(folder), folder)
    transfers = [
        {"name": "my_glyphs", "dataset": objects.folder, "epochs": 2},
        {"name": "lines", "dataset": lines.folder, "epochs": 3, "batch_size": 4},
    ]
    train = datasets.TINY | {"seeds": 3, "arms": ["control", "psi"], "device": "cpu"}
    plan = Plan.model_validate({"dataset": objects.folder, "train": train, "transfer": transfers})
    run_sweep(plan, folder / "out", folder / "cache", lambda event: None)
    write_report("<b>tiny</b>", plan, folder / "out")
    return folder / "out"


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def scores(out, *key):
    rows = table(out / "results.csv")
    return np.array([float(row["value"]) for row in rows if (row["dataset"], row["arm"], row["metric"]) == key])


@pytest.mark.parametrize(("number", "rows"), [(1, 2), (2, 4)])
def test_score_tables_agree_in_every_form(out, number, rows):
    found = table(out / f"paper/table{number}.csv")
    assert len(found) == rows
    for row in found:
        values = scores(out, row["dataset"], row["arm"], row["metric"])
        assert (float(row["mean"]), float(row["standard_error"])) == pytest.approx((values.mean(), sem(values)))
        assert f"{values.mean():.3f} ± {sem(values):.3f}" in (out / "report.html").read_text()
        assert rf"{values.mean():.3f} $\pm$ {sem(values):.3f}" in (out / f"paper/table{number}.tex").read_text()


def test_a_transfer_to_text_counts_accuracy_as_one_less_the_error(out):
    record = RunRecord.model_validate_json(next(out.glob("models/lines/**/run.json")).read_bytes())
    errors = {"control": [0.5, 0.4, 0.6], "psi": [0.42, 0.37, 0.5]}
    records = [
        record.model_copy(update={"run": Run(dataset="lines", model="m", arm=arm, seed=seed), "metrics": {"cer": cer}})
        for arm, rates in errors.items()
        for seed, cer in enumerate(rates)
    ]
    (gain,) = gains(findings_of(records))
    interval = 100 * np.array(ttest_rel(errors["control"], errors["psi"]).confidence_interval()) / 0.5
    assert gain[3:8] == pytest.approx((0.5, 0.57, 14, *interval))


def test_the_page_carries_every_file_and_names_stay_text(out):
    page = (out / "report.html").read_text()
    carried = dict(re.findall(r'download="(.+?)" href="data:.+?base64,(.+?)"', page))
    assert {name: base64.b64decode(content) for name, content in carried.items()} == {
        file.name: file.read_bytes() for file in (out / "paper").iterdir()
    }
    assert len(carried) == 10 and "<b>tiny" not in page
    for name in ("table6.tex", "figure4.tex", "figure5.tex"):
        assert r"test\_resnet" in (out / "paper" / name).read_text()
    assert [row["epoch"] for row in table(out / "paper/figure4.csv")] == ["1.0", "2.0"] * 2


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=5))
def test_a_scale_holds_its_values(values):
    scale = Scale.over(values)
    assert all(0 <= scale.place(value) <= 100 for value in values) and 2 <= len(scale.ticks) <= 7


def test_prednet_is_aligned_after_its_pre_training(glyphs, tmp_path):
    frames = datasets.write_moving_images(tmp_path / "frames", sequences=8, frames=3)
    prednet = {"frames": str(frames), "channels": [2], "sequence_length": 3, "still_steps": 3}
    train = {"models": ["prednet"], "prednet": prednet, "arms": ["naive"], "seeds": 1, "max_steps": 1, "image_size": 16}
    given = {"dataset": datasets.triplet_dataset(glyphs, tmp_path).folder, "train": train | {"device": "cpu"}}
    plan = Plan.model_validate(given, context={"folder": tmp_path})
    run_sweep(plan, out := tmp_path / "out", tmp_path / "cache", lambda event: None)
    write_report("tiny", plan, out)
    assert len(scores(out, "frames", "shared", "next_frame_mse")) == 1
    assert len(scores(out, "source", "naive", "triplet_accuracy")) >= 1
    assert "prednet, shared" not in (out / "report.html").read_text()
