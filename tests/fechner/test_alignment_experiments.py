import csv
import zipfile

import numpy as np
import pytest

from tests.support.experiments import TRAIN, write_experiment
from tests.support.installation import Installation

TRIPLETS = """
[study]
task = "triplet"
trials_per_participant = 60
judgments_per_stimulus = 18
"""


@pytest.fixture
def lab(tmp_path):
    with Installation(tmp_path) as installation:
        yield installation


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_triplet_study_is_aligned_and_a_later_evaluation_trains_nothing(lab, glyphs):
    file = write_experiment(lab.folder, glyphs, TRIPLETS, TRAIN, f"labelled = '{glyphs}'\nmax_steps = 3\n")
    done = lab.run("run_experiment", file, "--simulate", 12, "--out", out := lab.folder / "out")
    assert done.returncode == 0, done.stderr
    assert len({row["arm"] for row in table(out / "results.csv")}) == 6

    file.write_text(file.read_text() + "[[evaluate]]\nkind = 'geometry'\nname = 'my_glyphs'\nk = 1\n")
    assert lab.run("run_experiment", file, "--simulate", 12, "--out", out).returncode == 0
    assert lab.query("SELECT DISTINCT sweep_id FROM runs_event WHERE data ->> 'type' = 'started'") == [(1,)]
    assert {row["metric"] for row in table(out / "results.csv")} == {"triplet_accuracy", "knn_purity", "label_cka"}
    for name in ("results.csv", "comparisons.csv", "ceilings.csv", "paper/geometry.csv", "paper/maps.csv"):
        assert {row["simulated"] for row in table(out / name)} == {"true"}
    report = (out / "report.html").read_text()
    assert "Simulated: On test triplets" in report and "t-SNE" in report and "Brain-Score" not in report
    assert r"my\_glyphs" in (out / "paper/geometry.tex").read_text()

    exported = lab.run("export_brainscore", out / "models/source/test_resnet/humanguidenet/seed-0", "plugin.zip")
    assert exported.returncode == 0, exported.stderr
    assert any(name.endswith("_simulated/model.py") for name in zipfile.ZipFile(lab.folder / "plugin.zip").namelist())


def test_a_file_may_only_evaluate_and_a_changed_matrix_is_measured_anew(lab, glyphs):
    features = np.random.default_rng(0).normal(size=(80, 6))
    np.save(lab.folder / "features.npy", features)
    images = sorted(path.relative_to(glyphs).as_posix() for path in glyphs.rglob("*.png"))
    (lab.folder / "order.txt").write_text("\n".join(images))
    (file := lab.folder / "only.toml").write_text(
        f"name = 'only'\n[[evaluate]]\nkind = 'rsa'\nimages = '{glyphs}'\nrdm = 'rdm.csv'\n"
        "embedding = 'features.npy'\norder = 'order.txt'\n"
    )
    for rows, expected in ((features, pytest.approx(1)), (features[::-1], pytest.approx(0, abs=0.1))):
        np.savetxt(lab.folder / "rdm.csv", 1 - np.corrcoef(rows), delimiter=";")
        done = lab.run("run_experiment", file)
        assert done.returncode == 0, done.stderr
        spearman, _ = table(lab.folder / "results/only/results.csv")
        assert (spearman["model"], float(spearman["value"])) == ("embedding", expected)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("[[evaluate]]\nkind = 'few-shot'\n", "needs 15 training images"),
        ("[[evaluate]]\nkind = 'rsa'\nrdm = 'trials.csv'\n", "trials.csv"),
        ("[[evaluate]]\nkind = 'geometry'\nmodels = ['resnet81']\n", "timm has no model 'resnet81'"),
        ("[train]\narms = ['glocal']\nmode = 'full'\n", "keep the backbone frozen"),
    ],
)
def test_a_study_does_not_open_if_its_evaluation_or_alignment_would_fail(lab, glyphs, section, message):
    refused = lab.run("run_experiment", write_experiment(lab.folder, glyphs, TRIPLETS, section))
    assert message in refused.stderr and refused.stderr.count("\n") == 1 and "Study link" not in refused.stdout
