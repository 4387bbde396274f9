"""Giving an adaptive triplet study a pretrained model's features. It runs without them until then, or if that fails."""

import io
import json
from datetime import timedelta
from importlib.util import find_spec

import numpy as np
from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Now

from experiments.datasets.errors import InputError
from experiments.datasets.files import scratch_in
from experiments.hosting.images import fetch_images
from experiments.studies.adaptive.embedding import leading_components
from experiments.studies.models import Steering, Study
from training.engine.model_choice import ModelChoice
from training.runs.jobs import reason_of
from training.runs.sweeps import NO_TRAINING, ask_engine, check_models

LOST_AFTER = timedelta(hours=1)


def check_starting_model(name: str) -> None:
    """Before a design is frozen with it. Nothing is downloaded."""
    try:
        check_models(NO_TRAINING, [ModelChoice.model_validate(name)], reads_text=False)
    except InputError as error:
        raise InputError(f"study.start_from: {_without_key(str(error))}") from None


def _without_key(problem: str) -> str:
    """The engine blames a key that a study does not have."""
    return problem.removeprefix("train.models: ")


def give_wanted_features() -> None:
    for study in Study.objects.filter(steering__wants_features=True):
        give_features(study)


def give_features(study: Study) -> None:
    """Unless another host is at it, or this one has no torch."""
    row = Steering.objects.filter(study=study, wants_features=True)
    is_free = Q(features_begun_at=None) | Q(features_begun_at__lt=Now() - LOST_AFTER)
    if not (find_spec("torch") and row.filter(is_free).update(features_begun_at=Now())):
        return
    try:
        # A revision that no study has makes a worker steer again.
        row.update(features=_features_of(study), wants_features=False, revision=-1)
    except InputError as error:
        row.update(features_error=_without_key(reason_of(error)), wants_features=False)
    finally:
        row.update(features_begun_at=None)


def _features_of(study: Study) -> bytes:
    fetch_images(stimuli := study.catalogue.stimuli)
    files = [str(settings.IMAGE_STORE / stimulus.file) for stimulus in stimuli]
    with scratch_in(settings.CACHE) as folder:
        folder.mkdir()
        ask_engine("features", study.task.features_from, folder / "features.npy", given=json.dumps(files))
        np.save(stored := io.BytesIO(), leading_components(np.load(folder / "features.npy")).astype(np.float32))
    return stored.getvalue()
