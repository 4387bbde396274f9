"""Small frozen datasets. No Django."""

import random

from experiments.datasets.freeze import Edition, freeze
from experiments.datasets.records import Trial, TrialTable
from experiments.datasets.stimuli import StimuliSection, read_stimuli

TINY = {"models": ["test_resnet"], "pretrained": False, "image_size": 32, "seeds": 1, "epochs": 2}


def glyph_dataset(glyphs, folder, *, timed=True, simulated=False):
    section = StimuliSection(images=glyphs)
    stimuli = section.split(read_stimuli(section, folder / "images").stimuli, seed=0)
    rng = random.Random(0)
    trials = [Trial("p1", at, [at], [at], "a", "a", 1, rng.uniform(300, 3000)) for at in range(len(stimuli) * timed)]
    table = TrialTable("naming", ["image"], trials=trials, simulated=simulated)
    return freeze(Edition("glyphs", rt_label="mean"), stimuli, table, folder / "images", folder / "datasets")
