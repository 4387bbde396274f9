"""Checks a `[train]` section and any other models, given as JSON, against this machine. Prints the problem, if any.

It is a process of its own because it needs torch, which its callers must not import.
"""

import json
import sys
from pathlib import Path

from pydantic import TypeAdapter

from experiments.datasets.errors import InputError
from experiments.datasets.images import open_images
from training.engine.arms import ARMS
from training.engine.config import TrainSection
from training.engine.device import choose_hardware
from training.engine.model_choice import ModelChoice, Models
from training.engine.models.catalogue import find_architecture, with_crop_size
from training.engine.problems.humanguidenet import entering_shape
from training.engine.sequences import find_clips


def check(train: TrainSection, others: list[ModelChoice], reads_text: bool) -> None:
    choose_hardware(train.device, train.precision, train.processes)
    for choice in [*train.models, *others]:
        is_trained = choice in train.models
        architecture = find_architecture(choice, train, reads_text and is_trained)
        branches = is_trained and any(ARMS[arm].has_branch for arm in train.arms)
        if branches or choice.checkpoint or (choice.family != "trocr" and (train.image_size or train.crop_size)):
            backbone = architecture.build(pretrained=bool(choice.checkpoint))
            with_crop_size(architecture, backbone, train.crop_size)
            if branches:
                entering_shape(architecture, backbone)
    if frames := train.prednet.frames:
        with open_images(frames) as images:
            find_clips(frames, images, train.prednet.sequence_length, seed=0)


if __name__ == "__main__":
    try:
        train, others = TypeAdapter(tuple[TrainSection, Models]).validate_python(
            json.load(sys.stdin), context={"folder": Path()}
        )
        check(train, others, "--text" in sys.argv)
    except InputError as error:
        print(error)
        sys.exit(1)
