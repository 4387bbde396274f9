"""The record that each finished run leaves, and its scores. No torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from experiments.datasets.errors import InputError
from training.engine.arms import ORIGINAL_ARM
from training.engine.events import Run
from training.engine.scores import Score
from training.engine.tuning import Settings

# Of a finished run's folder, and of the state from which an unfinished one goes on.
CHECKPOINT_FORMAT = 1
RECORD = "run.json"
TEST_SCORES = "scores.npz"
CEILINGS = "ceilings.csv"
ANSWERS = "answers.csv"
TRIPLET_SEPARATOR = " | "
HEAD = "head.safetensors"


class Attempt(BaseModel):
    settings: Settings
    validation: dict[str, float]
    """At its best epoch."""


class RunRecord(BaseModel):
    format_version: int = 1
    run: Run
    architecture: str
    metrics: dict[str, float]
    """On the test split."""
    counts: dict[str, int]
    """Of the images, characters or words behind each metric."""
    original: dict[str, float]
    """The same metrics before any training, where the head was pretrained too."""
    test_images: int
    """Or test triplets."""
    classes: list[str]
    """In the order of the model's outputs."""
    started_from: str
    backbone_folder: str | None = None
    """Where the backbone is saved, from the run's folder. Empty for published weights."""
    mode: str
    epochs: int
    steps: int
    best_epoch: int
    batch_size: int
    micro_batch_size: int
    settings: Settings
    train: dict[str, Any]
    """The `[train]` section, without the paths of this machine."""
    attempts: list[Attempt]
    """All settings that were tried."""
    validation_losses: list[tuple[float, float]]
    """With their epochs."""
    inputs: str
    rt_max_ms: float | None
    dataset_hash: str
    simulated: bool
    device: str
    processes: int
    versions: dict[str, str]
    seconds: float


def run_folder(out: Path, run: Run) -> Path:
    return out / "models" / run.dataset / run.model / run.arm / f"seed-{run.seed}"


def read_record(out: Path, run: Run) -> RunRecord | None:
    path = run_folder(out, run) / RECORD
    if not path.exists():
        return None
    stored = json.loads(path.read_bytes())
    require_readable(path, stored.get("format_version", 1))
    return RunRecord.model_validate(stored)


def require_readable(path: Path, format_version: int) -> None:
    if format_version > CHECKPOINT_FORMAT:
        raise InputError(f"{path}: made by a newer Fechner (format {format_version}); upgrade")


class Result(NamedTuple):
    run: Run
    score: Score
    items: int | None = None
    """How many images, characters or words are behind it, where its parts are not kept."""


def results_of(records: Sequence[RunRecord]) -> list[Result]:
    return [
        Result(record.run, Score(metric, "", value), record.counts[metric])
        for record in records
        for metric, value in record.metrics.items()
    ]


def before_training(records: Sequence[RunRecord]) -> list[Result]:
    """Of models whose head was pretrained too."""
    scores = {record.run.model_copy(update={"arm": ORIGINAL_ARM}): record.original for record in records}
    return [Result(run, Score(metric, "", value)) for run, found in scores.items() for metric, value in found.items()]
