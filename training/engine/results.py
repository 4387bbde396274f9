"""The record that each finished run leaves, and the tables made from those. No torch."""

from pathlib import Path

from pydantic import BaseModel

from experiments.datasets.files import atomically
from experiments.datasets.tables import write_table
from training.engine.events import Run

RECORD = "run.json"


class RunRecord(BaseModel):
    run: Run
    metrics: dict[str, float]
    """On the test split."""
    test_images: int
    classes: list[str]
    """In the order of the model's outputs."""
    mode: str
    epochs: int
    best_epoch: int
    learning_rate: float
    image_size: int
    crop_size: int | None
    rt_max_ms: float | None
    dataset_hash: str
    simulated: bool
    device: str
    versions: dict[str, str]
    seconds: float


def run_folder(out: Path, run: Run) -> Path:
    return out / "models" / run.dataset / run.model / run.arm / f"seed-{run.seed}"


def read_record(out: Path, run: Run) -> RunRecord | None:
    path = run_folder(out, run) / RECORD
    return RunRecord.model_validate_json(path.read_bytes()) if path.exists() else None


def write_results(path: Path, records: list[RunRecord]) -> None:
    rows = (
        [record.run.dataset, record.run.model, record.run.arm, record.run.seed, metric, "", value]
        for record in records
        for metric, value in record.metrics.items()
    )
    with atomically(path) as scratch:
        columns = ["dataset", "model", "arm", "seed", "metric", "condition", "value"]
        write_table(scratch, columns, rows, simulated=records[0].simulated)
