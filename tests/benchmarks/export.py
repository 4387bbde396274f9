"""Exporting a million trials and ten million, taking in 10,000 images, and how good RT labels are.

Each export runs in a process of its own, from a stored 2AFC study, through the function that the job calls.
Pass `--short` to leave out the ten million.
"""

import json
import os
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.installation import Installation
from tests.support.label_check import label_correlations

TRIALS_EACH = 200
TEMPLATES = 500
EVIDENCE = '{"input":"keyboard","onset_source":"presentation","exposure_ms":812.4,"exposure_frames":49,"frame_ms":16.67,"pixel_ratio":2.0,"drawn_px":280.0}'  # noqa: E501
MAKE_STUDY = f"""
from fechner.operations.installation import open_installation
from tests.support.studies import make_study, Person
from pathlib import Path
open_installation()
levels = [dict(kind="blur", levels=[0, 1, 3, 5]), dict(kind="noise", levels=[0.12, 0.26])]
design = dict(trials_per_participant={TRIALS_EACH}, judgments_per_stimulus=20, perturbations=levels)
study = make_study(Path("images"), **design)
for _ in range({TEMPLATES}):
    Person(study).consent()
"""
EXPORT = """
import resource, time
from experiments.studies.export import export_study
from experiments.studies.models import Study
began = time.perf_counter()
trials = export_study(Study.objects.get()).manifest.trials
print(trials, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def make_photos(folder, count):
    """500 × 375 JPEGs with about as much detail as photographs."""
    rng = np.random.default_rng(0)
    scene = Image.fromarray(rng.integers(0, 256, (400, 400, 3), np.uint8)).resize(
        (2000, 2000), Image.Resampling.BICUBIC
    )
    for number in range(count):
        (folder / f"class-{number % 100}").mkdir(parents=True, exist_ok=True)
        left, top = 15 * (number % 100), 15 * (number // 100)
        scene.crop((left, top, left + 500, top + 375)).save(folder / f"class-{number % 100}" / f"{number}.jpg")


def grow_to(lab, trials):
    """Finished sessions, which take the real trial lists in turn."""
    rng = random.Random(trials)
    with closing(sqlite3.connect(lab.home / "fechner.sqlite3")) as database, database:
        database.execute("UPDATE studies_session SET status = 'complete', included = 1")
        names = [row[1] for row in database.execute("PRAGMA table_info(studies_session)")]
        copied = ", ".join("?1" if name in ("id", "participant", "seed") else f'"{name}"' for name in names)
        ((answered,),) = database.execute("SELECT count(*) FROM studies_response")
        for session in range(answered // TRIALS_EACH + 1, trials // TRIALS_EACH + 1):
            if session > TEMPLATES:
                pair = session, session % TEMPLATES + 1
                database.execute(
                    f"INSERT INTO studies_session SELECT {copied} FROM studies_session WHERE id = ?2", pair
                )
                database.execute(
                    "INSERT INTO studies_playlist SELECT ?1, trials FROM studies_playlist WHERE session_id = ?2", pair
                )
            slowness = rng.gauss(6.7, 0.2)
            rows = [
                (10_000 * session + at, rng.choice(["same", "different"]), rng.lognormvariate(slowness, 0.3), EVIDENCE)
                for at in range(TRIALS_EACH)
            ]
            database.executemany("INSERT INTO studies_response VALUES (?, ?, ?, '2027-01-01 00:00:00', ?)", rows)


def shell(lab, code):
    done = lab.run("shell", "--no-imports", "-c", code)
    assert done.returncode == 0, done.stderr
    return done.stdout


def main():
    summary = {}
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as lab:
        make_photos(lab.folder / "images", 10_000)
        began = time.perf_counter()
        done = lab.run("import_data", "--images", "images", "--out", "out")
        assert "10,000 images" in done.stdout, done.stderr
        summary["import_10000_images_s"] = round(time.perf_counter() - began, 1)

        shell(lab, MAKE_STUDY)
        for millions in (1,) if "--short" in sys.argv else (1, 10):
            grow_to(lab, millions * 10**6)
            trials, seconds, megabytes = map(float, shell(lab, EXPORT).split())
            assert trials == millions * 10**6
            summary |= {f"export_{millions}m_s": round(seconds, 1), f"export_{millions}m_mb": round(megabytes)}
            print(summary, flush=True)
    for observers in (2, 3, 5) if (data := os.environ.get("FECHNER_TEST_DATA")) else ():
        model, mean = label_correlations(Path(data), observers, draws=40)
        summary[f"label_{observers}_observers"] = {"model": round(model, 3), "mean": round(mean, 3)}
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
