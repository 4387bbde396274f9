"""Small experiment files."""

import random

TRAIN = """
[train]
models = ["test_resnet"]
pretrained = false
image_size = 32
seeds = 2
epochs = 2
"""
STUDY = """
[study]
task = "2afc"
trials_per_participant = 20
judgments_per_stimulus = 2
"""
RESPONSES = """
[responses]
file = "trials.csv"
task = "naming"
rt_unit = "ms"
"""


def write_experiment(folder, glyphs, *sections):
    rng = random.Random(0)
    rows = [
        f"{person},{image.relative_to(glyphs)},{image.parent.name},{rng.randint(400, 2000)}\n"
        for person in "ab"
        for image in sorted(glyphs.rglob("*.png"))
    ]
    (folder / "trials.csv").write_text("participant,image,response,rt\n" + "".join(rows))
    (path := folder / "experiment.toml").write_text(
        f"name = 'glyphs'\n[stimuli]\nimages = '{glyphs}'\n" + "".join(sections)
    )
    return path
