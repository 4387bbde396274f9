"""Checks a `[train]` section, given as JSON, against this machine. Prints the problem, if there is one.

It is a process of its own because it needs torch, which its callers must not import.
"""

import json
import sys
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.images import open_images
from training.engine.config import TrainSection
from training.engine.device import choose_hardware
from training.engine.models.catalogue import find_architecture, with_crop_size
from training.engine.sequences import find_clips


def check(train: TrainSection, reads_text: bool) -> None:
    choose_hardware(train.device, train.precision, train.processes)
    for choice in train.models:
        architecture = find_architecture(choice, train, reads_text)
        if choice.checkpoint or (choice.family != "trocr" and (train.image_size or train.crop_size)):
            with_crop_size(architecture, architecture.build(pretrained=bool(choice.checkpoint)), train.crop_size)
    if frames := train.prednet.frames:
        with open_images(frames) as images:
            find_clips(frames, images, train.prednet.sequence_length, seed=0)


if __name__ == "__main__":
    try:
        check(TrainSection.model_validate(json.load(sys.stdin), context={"folder": Path()}), "--text" in sys.argv)
    except InputError as error:
        print(error)
        sys.exit(1)
