"""A pretrained model's features: python -m training.engine.features MODEL OUT.npy, given the images' paths as JSON."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from experiments.datasets.errors import InputError
from experiments.datasets.progress import unwatched
from training.engine.activations import Activations
from training.engine.config import MAX_BATCH_SIZE, TrainSection
from training.engine.device import choose_hardware
from training.engine.evaluations.bench import Floats, Pictures
from training.engine.memory import MicroBatch
from training.engine.model_choice import ModelChoice
from training.engine.models.catalogue import find_architecture
from training.engine.team import Team
from training.engine.workshop import Workshop


def features_of_images(model: str, files: Sequence[Path], *, pretrained: bool = True) -> Floats:
    train, hardware = TrainSection(models=[], pretrained=pretrained), choose_hardware()
    architecture = find_architecture(ModelChoice.model_validate(model), train, reads_text=False)
    backbone = hardware.place(architecture.build(pretrained))
    with tempfile.TemporaryDirectory() as folder:
        workshop = Workshop(train, 0, hardware, Team(), Path(folder), Path(folder), False, lambda _: None, unwatched)
        activations = Activations(workshop, architecture, backbone, MicroBatch(MAX_BATCH_SIZE, lambda _: None), False)
        return np.array(activations.table(Pictures(model, len(files), lambda at: Image.open(files[at]))))


if __name__ == "__main__":
    try:
        np.save(sys.argv[2], features_of_images(sys.argv[1], list(map(Path, json.load(sys.stdin)))))
    except InputError as error:
        print(error)
        sys.exit(1)
