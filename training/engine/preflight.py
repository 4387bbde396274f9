"""Checks a `[train]` section, given as JSON, against this machine. Prints the problem, if there is one.

It is a process of its own because it needs torch, which its callers must not import.
"""

import sys

from experiments.datasets.errors import InputError
from training.engine.config import TrainSection
from training.engine.device import choose_hardware
from training.engine.models.backbone import choose_crop_size, find_architecture

if __name__ == "__main__":
    train = TrainSection.model_validate_json(sys.stdin.read())
    try:
        choose_hardware(train.device, train.precision)
        for name in train.models:
            architecture = find_architecture(name, train.image_size, train.pretrained)
            if train.image_size or train.crop_size:
                choose_crop_size(architecture.build(pretrained=False), architecture, train.crop_size)
    except InputError as error:
        print(error)
        sys.exit(1)
