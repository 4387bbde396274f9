"""Refusing a plan that its frozen datasets cannot serve. No torch."""

from collections.abc import Sequence

import numpy as np

from experiments.datasets.errors import InputError
from experiments.datasets.folder import PsychDataset
from experiments.datasets.records import SPLITS, Stimulus
from experiments.datasets.triplets import read_triplets
from training.engine.agenda import agenda_of
from training.engine.arms import ARMS
from training.engine.config import TrainSection
from training.engine.plan import Plan
from training.engine.targets import check_datasets, check_stimuli, require_images

FEWEST_IMAGES = {"train": 3, "val": 1, "test": 2}


def check_plan(plan: Plan) -> None:
    train, source = plan.train, PsychDataset(plan.dataset)
    if train.models and train.aligns:
        labelled = PsychDataset(plan.labelled).stimuli if plan.labelled else None
        check_triplet_images(source.manifest.name, train, source.stimuli, labelled)
        _check_triplets(train, source)
    elif train.models:
        check_datasets(train, source, [PsychDataset(transfer.dataset) for transfer in plan.transfer])
    for item in agenda_of(plan):
        item.description  # noqa: B018 (it raises)


def check_triplet_images(
    name: str, train: TrainSection, stimuli: Sequence[Stimulus], labelled: Sequence[Stimulus] | None
) -> None:
    """What can be refused before any answer has been collected."""
    require_images(name, stimuli)
    if labelled:
        require_images("train.labelled", labelled)
        held_out = {stimulus.file for stimulus in stimuli if stimulus.split == "test"}
        if train.alignment.split == "object" and any(s.file in held_out and s.split != "test" for s in labelled):
            raise InputError("train.labelled: it would train on test images of the triplets; leave those images out")
    for arm in [arm for arm in train.arms if ARMS[arm].has_branch][:1]:
        if not any(stimulus.label for stimulus in labelled or stimuli):
            raise InputError(
                f"train.labelled: {arm!r} also learns class labels; give images in a folder for each class"
            )
        check_stimuli("train.labelled" if labelled else name, labelled or stimuli, "naming")


def check_triplet_study(name: str, train: TrainSection, stimuli: Sequence[Stimulus]) -> None:
    for split, fewest in FEWEST_IMAGES.items() if train.alignment.split == "object" else ():
        if sum(stimulus.split == split for stimulus in stimuli) < fewest:
            raise _too_few(name, split)


def _too_few(name: str, split: str) -> InputError:
    return InputError(
        f"{name}: no triplet falls into the {split} split; use more images or answers, "
        'change val_share and test_share, or set split = "triplet" in [train.alignment]'
    )


def _check_triplets(train: TrainSection, source: PsychDataset) -> None:
    triplets, name = read_triplets(source, train.alignment.split), source.manifest.name
    for split in SPLITS:
        if not len(triplets.rows(split)):
            raise _too_few(name, split)
    for arm in train.arms:
        if ARMS[arm].rts != "none" and np.isnan(triplets.slowness).all():
            raise InputError(
                f"{name}: no training triplet has an RT, so {arm!r} would only repeat {ARMS[arm].method!r}"
            )
