import csv

import pytest

from tests.support.datasets import write_iam_lines
from tests.support.experiments import RESPONSES, STUDY, TRAIN, write_experiment
from tests.support.installation import Installation
from tests.support.programs import eventually
from tests.support.remote import RemotePerson


@pytest.fixture
def lab(tmp_path):
    with Installation(tmp_path) as installation:
        yield installation


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_imported_responses_give_every_output_and_an_interrupted_run_resumes(lab, glyphs):
    transfer = f"[[transfer]]\nname = 'again'\nimages = '{glyphs}'\n"
    train = TRAIN.replace("epochs = 2", "epochs = 8\narms = ['control', 'psi', 'psi-shuffled']")
    file = write_experiment(lab.folder, glyphs, RESPONSES, train, transfer)
    interrupted = lab.start("run_experiment", file)
    eventually(lambda: "[1/12]" in lab.log.read_text(), 90)
    interrupted.terminate()
    assert interrupted.wait(20) == 130
    assert lab.query("SELECT status FROM runs_sweep") == [("cancelled",)]
    first_run = next(lab.home.glob("sweeps/*/models/source/*/control/seed-0/run.json"))
    written_at = first_run.stat().st_mtime_ns

    done = lab.run("run_experiment", file)
    assert done.returncode == 0, done.stderr
    assert lab.query("SELECT status FROM runs_sweep") == [("done",)] and first_run.stat().st_mtime_ns == written_at
    out = lab.folder / "results" / "glyphs"
    labels, results, comparisons = (table(out / f"{name}.csv") for name in ("labels", "results", "comparisons"))
    assert list(labels[0]) == ["image", "split", "judgments", "accuracy", "rt_ms"] and len(labels) == 80
    assert (
        list(results[0]) == ["dataset", "model", "arm", "seed", "metric", "condition", "value"] and len(results) == 12
    )
    assert list(comparisons[0]) == ["dataset", "model", "arm", "baseline", "metric", "difference", "low", "high", "p"]
    psi, control = ([float(row["value"]) for row in results[:6] if row["arm"] == arm] for arm in ("psi", "control"))
    assert float(comparisons[0]["difference"]) == pytest.approx((sum(psi) - sum(control)) / 2)
    report = (out / "report.html").read_text()
    assert "psi against control" in report and "psi against psi-shuffled" in report
    assert "imulated" not in report and "http" not in report
    assert len(list((out / "models").rglob("head.safetensors"))) == 12 and (out / "dataset/SHA256SUMS").exists()

    file.write_text(file.read_text().replace("seeds = 2", "seeds = 3"))
    assert lab.run("run_experiment", file).returncode == 0
    started = "SELECT DISTINCT data ->> '$.run.seed' FROM runs_event WHERE sweep_id = 2 AND data ->> 'type' = 'started'"
    assert lab.query(started) == [(2,)] and len(table(out / "results.csv")) == 18

    own = f"['{out}/models/source/test_resnet/psi/seed-0']"
    file.write_text(file.read_text().replace('["test_resnet"]\npretrained = false', own))
    assert "which this file reads" in lab.run("run_experiment", file).stderr


def test_every_output_of_a_simulation_says_so(lab, glyphs):
    file = write_experiment(lab.folder, glyphs, STUDY, TRAIN, "mode = 'head'")
    done = lab.run("run_experiment", file, "--simulate", 10, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert "no evidence about people" in done.stdout
    out = lab.folder / "out"
    assert all(row["simulated"] == "true" for path in out.rglob("*.csv") for row in table(path))
    for path in [out / "report.html", *out.rglob("README.md"), *out.rglob("head.safetensors")]:
        assert b"no evidence about people" in path.read_bytes(), path
    assert min(int(row["judgments"]) for row in table(out / "labels.csv")) >= 2
    assert lab.query("SELECT count(*) FROM studies_session WHERE included") <= [(5,)]


def test_a_live_study_serves_itself_and_waits_for_its_quota(lab, glyphs):
    design = "[study]\ntask = 'naming'\ntrials_per_participant = 40\njudgments_per_stimulus = 1\npractice_trials = 0\n"
    lenient = "".join(f"quality.{rule}.action = 'flag'\n" for rule in ("accuracy", "automation", "catch_trials"))
    running = lab.start("run_experiment", write_experiment(lab.folder, glyphs, design, lenient))
    for _ in range(2):
        assert running.poll() is None
        assert RemotePerson(lab.printed("Study link")).finish()["code"] == lab.printed("Completion code")
    assert running.wait(30) == 0
    assert {row["judgments"] for row in table(lab.folder / "results/glyphs/labels.csv")} == {"1"}


@pytest.mark.parametrize(
    ("sections", "arguments", "message"),
    [
        ([STUDY, "[train]\nmodels = ['resnet18.a1_ink1']"], [], "the nearest known is 'resnet18.a1_in1k'"),
        ([STUDY, "judgements = 3"], [], "unknown key 'judgements'"),
        ([RESPONSES], ["--simulate", 3], "--simulate needs a [study]"),
        ([RESPONSES], ["--out", "."], "was not written by Fechner"),
    ],
)
def test_a_fault_is_one_line_before_any_work(lab, glyphs, sections, arguments, message):
    (lab.folder / "models").mkdir()
    done = lab.run("run_experiment", write_experiment(lab.folder, glyphs, *sections), *arguments)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1
    assert not (lab.home / "fechner.sqlite3").exists() and not (lab.folder / "results").exists()


def test_a_rerun_never_touches_a_users_files(lab, glyphs):
    file, out = write_experiment(lab.folder, glyphs, RESPONSES), lab.folder / "out"
    assert lab.run("run_experiment", file, "--out", out).returncode == 0
    (out / "models").mkdir()
    for name in (mine := ["models/mine.pt", "dataset/analysis.R"]):
        (out / name).write_text("mine")
    assert lab.run("run_experiment", file, "--out", out).returncode == 0
    (out / "results.csv").write_text("mine")
    assert "was not written by Fechner" in lab.run("run_experiment", file, "--out", out).stderr
    assert {(out / name).read_text() for name in [*mine, "results.csv"]} == {"mine"}


def test_import_preview_convert_and_import_again_by_command(lab, glyphs):
    write_experiment(lab.folder, glyphs)
    command = [
        "import_data",
        "trials.csv",
        "--task",
        "naming",
        "--images",
        glyphs,
        "--rt-unit",
        "ms",
        "--where",
        "participant=b",
    ]
    preview = lab.run(*command, "--preview").stdout
    assert "rt = rt" in preview and "glyph-01/01.png" in preview and not (lab.folder / "results").exists()
    assert "80 trials" in lab.run(*command, "--out", "first").stdout
    assert table(lab.folder / "first/unused.csv") == [
        {"file": "trials.csv", "first_line": "2", "last_line": "81", "reason": "left out by `where`"}
    ]
    assert lab.run("convert_dataset", "first/dataset", "zip", "shared.zip").returncode == 0
    assert lab.run("import_data", "shared.zip", "--out", "second").returncode == 0
    assert len({(lab.folder / name / "dataset/SHA256SUMS").read_text() for name in ("first", "second")}) == 1


def test_answers_translated_the_wrong_way_round_are_pointed_out(lab, glyphs):
    pairs = [("glyph-01/02.png", "f"), ("glyph-02/01.png", "j")]
    rows = [f"{person},glyph-01/01.png,{right},{key},600" for person in "abc" for right, key in pairs]
    (lab.folder / "keys.csv").write_text("\n".join(["participant,left,right,response,rt_ms", *rows]))

    def output(same, different):
        answers = ["--answer", f"{same}=same", "--answer", f"{different}=different"]
        done = lab.run("import_data", "keys.csv", "--task", "2afc", "--images", glyphs, *answers, "--out", same)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "swapped" in output("j", "f") and "swapped" not in output("f", "j")


def test_counterparts_join_the_training_split_as_marked_stimuli(lab, glyphs):
    plain = write_experiment(lab.folder, glyphs, STUDY)
    assert lab.run("run_experiment", plain, "--simulate", 1, "--out", "plain").returncode == 0
    file = write_experiment(lab.folder, glyphs, STUDY, "[counterparts]\nsteps = 5\n")
    for _ in range(2):
        done = lab.run("run_experiment", file, "--simulate", 30, "--out", "out")
        assert done.returncode == 0, done.stderr
    assert lab.query("SELECT count(*) FROM studies_study") == [(2,)] and "56 of the training images were" in done.stdout
    before, after = (table(lab.folder / out / "dataset/data/description-stimuli_data.csv") for out in ("plain", "out"))
    real, generated = ([row for row in after if row["generated"] == value] for value in ("false", "true"))
    assert [(row["name"], row["split"]) for row in real] == [(row["name"], row["split"]) for row in before]
    assert [row["label"] for row in generated] == [row["label"] for row in real if row["split"] == "train"]
    assert all(row["split"] == "train" and int(row["judgments"]) >= 2 for row in generated)


def test_a_transcription_study_trains_a_reader(lab):
    lines = write_iam_lines(lab.folder)
    study = "[study]\ntask = 'transcription'\ntrials_per_participant = 20\njudgments_per_stimulus = 1\n"
    train = "[train]\nmodels = ['crnn-small']\narms = ['control', 'psi']\nseeds = 1\nepochs = 1\n"
    file = write_experiment(lab.folder, lines.images, f"table = '{lines.table}'\n", study, train)
    done = lab.run("run_experiment", file, "--simulate", 10, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert [row["metric"] for row in table(lab.folder / "out/results.csv")] == ["cer", "wer"] * 2
    assert "no evidence about people" in (lab.folder / "out/paper/table2.tex").read_text()
    assert "ms per character" in (lab.folder / "out/report.html").read_text()
