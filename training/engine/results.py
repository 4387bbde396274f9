"""The record that each finished run leaves, and the tables made from those. No torch."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from experiments.datasets.files import atomically
from experiments.datasets.tables import write_table
from training.engine.events import Run
from training.engine.tuning import Settings

RECORD = "run.json"
ORIGINAL_ARM = "original"


class Attempt(BaseModel):
    settings: Settings
    validation: dict[str, float]
    """At its best epoch."""


class RunRecord(BaseModel):
    run: Run
    architecture: str
    metrics: dict[str, float]
    """On the test split."""
    counts: dict[str, int]
    """Of the images, characters or words behind each metric."""
    original: dict[str, float]
    """The same metrics before any training, where the head was pretrained too."""
    test_images: int
    classes: list[str]
    """In the order of the model's outputs."""
    started_from: str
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
    return RunRecord.model_validate_json(path.read_bytes()) if path.exists() else None


def write_results(path: Path, records: list[RunRecord]) -> None:
    scores = {record.run: record.metrics for record in records}
    scores |= {record.run.model_copy(update={"arm": ORIGINAL_ARM}): record.original for record in records}
    rows = (
        [run.dataset, run.model, run.arm, run.seed, metric, "", value]
        for run, metrics in scores.items()
        for metric, value in metrics.items()
    )
    with atomically(path) as scratch:
        columns = ["dataset", "model", "arm", "seed", "metric", "condition", "value"]
        write_table(scratch, columns, rows, simulated=records[0].simulated)
