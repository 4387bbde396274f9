"""Stores what today's Fechner writes as database-N.zip, where N is its database format. Its participants are simulated.

It holds a whole FECHNER_HOME, the results that were reported from it, and an engine's run that was killed midway.
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from experiments.studies.glyphs import draw_alphabet
from tests.support.installation import Installation

TRAIN = """
[train]
models = ["prednet"]
arms = ["control", "psi"]
seeds = 1
epochs = 6
image_size = 16
device = "cpu"
precision = "fp32"
prednet = { channels = [4], still_steps = 3 }
"""
STUDY = """
name = "sample"
[stimuli]
images = "images"
[study]
task = "naming"
trials_per_participant = 10
judgments_per_stimulus = 2
"""
DIE_AT_THIRD_CHECKPOINT = """
import os
from training.engine import __main__, checkpoint
write, checkpoint.Checkpoint.is_due = checkpoint.Checkpoint.write, True
checkpoint.Checkpoint.write = lambda self, state: (write(self, state), state["step"] >= 3 and os._exit(9))
__main__.main()
"""


def main(number):
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as lab:
        top = lab.folder
        draw_alphabet(top / "images", letters=3, drawings=7, seed=0)
        (top / "sample.toml").write_text(STUDY + TRAIN)
        done = lab.run("run_experiment", "sample.toml", "--simulate", 8, "--out", "out")
        assert done.returncode == 0, done.stderr
        (dataset,) = (lab.home / "datasets").iterdir()
        (top / "plan.toml").write_text(f'dataset = "home/datasets/{dataset.name}"\n{TRAIN}')
        engine = [sys.executable, "-c", DIE_AT_THIRD_CHECKPOINT, "plan.toml", "--out", "killed", "--cache", "cache"]
        assert subprocess.run(engine, cwd=top).returncode == 9
        lab.query("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copyfile(top / "out/results.csv", top / "results.csv")

        of_this_machine = {"cache", "locks", "plan.json", "engine.log", "broker.sqlite3", "__pycache__"}
        files = [top / "plan.toml", top / "results.csv", *lab.home.rglob("*"), *(top / "killed").rglob("*")]
        with zipfile.ZipFile(Path(__file__).with_name(f"database-{number}.zip"), "x", zipfile.ZIP_LZMA) as sample:
            for name in sorted(file.relative_to(top) for file in files if file.is_file() and file.suffix != ".lock"):
                if not of_this_machine & {*name.parts}:
                    sample.write(top / name, name)


if __name__ == "__main__":
    main(int(sys.argv[1]))
