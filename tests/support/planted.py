"""Synthetic data on which it is known whether the RTs carry information. No Django."""

import random

import numpy as np
from PIL import Image

from experiments.datasets.stimuli import StimuliSection
from tests.support.datasets import timed_dataset
from training.engine.grid import all_records
from training.engine.plan import Plan
from training.engine.sweep import run_sweep
from training.runs.report.findings import findings_of

CLASSES = 4


def write_blends(folder):
    """A class is a colour. Held-out images are blends of it with a decoy colour, which pulls towards the next class.

    Training images show the class's colour and are named `right`, or a decoy and are named `wrong`.
    """
    rng = np.random.default_rng(0)
    colours = np.array([[1, -1, -1], [-1, 1, -1], [-1, -1, 1], [1, 1, 1]])
    for split, count in (("train", 128), ("val", 40), ("test", 200)):
        for number in range(count):
            label, kind = number % CLASSES, "wrong" if split == "train" and number >= count / 2 else "right"
            decoy_share = float(kind == "wrong") if split == "train" else rng.uniform(0.1, 0.9)
            decoy = -colours[label if split == "train" else (label + 1) % CLASSES]
            is_decoy = np.arange(64).reshape(1, 64, 1) < 64 * decoy_share
            pixels = rng.normal(128 + 90 * np.where(is_decoy, decoy, colours[label]), 3, (64, 64, 3))
            (folder / split / f"class-{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / split / f"class-{label}/{kind}-{number}.png")
    return folder


def verdict_with(images, folder, arm, slow, seed=0):
    """`slow` is the kind of image that people take long over: `wrong`, `right`, or None for any."""
    rng = random.Random(seed)

    def rt_ms(at, stimulus):
        is_slow = slow in stimulus.image if slow else rng.random() < 0.5
        return stimulus.split == "train" and rng.uniform(0.9, 1.1) * (2000 if is_slow else 400)

    dataset = timed_dataset(StimuliSection(images=images), folder, rt_ms)
    model = {"models": ["crnn-small"], "pretrained": False, "image_size": 64, "mode": "head", "device": "cpu"}
    arms = ["control", arm, f"{arm}-shuffled", f"{arm}-constant"]
    train = model | {"arms": arms, "epochs": 15, "batch_size": 64, "psi_lambda": 3, "psi_c": 1, "learning_rate": 0.005}
    plan = Plan.model_validate({"dataset": dataset.folder, "seed": 10 * seed, "train": train})
    run_sweep(plan, out := folder / f"{arm}-{slow}-{seed}", folder / "cache", lambda event: None)
    (finding,) = findings_of(all_records(plan, out))
    return finding
