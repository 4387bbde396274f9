"""Looking into a finished run: its record, its mistakes and its files."""

import csv
import zipfile
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from experiments.datasets.tables import as_written
from training.engine.config import SOURCE
from training.engine.events import Run
from training.engine.results import ANSWERS, TRIPLET_SEPARATOR, RunRecord, read_record, run_folder
from training.runs.models import Dataset, Sweep
from training.runs.stored import backbone_of, fetch_run


class Mistake(NamedTuple):
    images: list[str]
    expected: str
    answer: str


def finished_runs(sweep: Sweep) -> list[dict[str, Any]]:
    """Each with its metrics, as the trainer reported them."""
    events = sweep.events.filter(data__type="finished").order_by("pk").values_list("data", flat=True)
    return list({str(event["run"]): event["run"] | {"metrics": event["metrics"]} for event in events}.values())


@dataclass(frozen=True)
class FinishedRun:
    sweep: Sweep
    record: RunRecord

    @classmethod
    def find(cls, sweep: Sweep, run: Run) -> "FinishedRun | None":
        names = (run.dataset, run.model, run.arm)
        is_inside = all(
            name[:1].isalnum() and name.isprintable() and len(name) <= 80 and "/" not in name for name in names
        )
        is_stored = is_inside and fetch_run(run_folder(sweep.folder, run), with_weights=False)
        record = read_record(sweep.folder, run) if is_stored else None
        return cls(sweep, record) if record else None

    @property
    def folder(self) -> Path:
        return run_folder(self.sweep.folder, self.record.run)

    @cached_property
    def dataset(self) -> Dataset | None:
        """On which it was trained and tested."""
        if self.record.run.dataset == SOURCE:
            return self.sweep.dataset
        return self.sweep.targets.filter(hash=self.record.dataset_hash).first()

    @cached_property
    def mistakes(self) -> list[Mistake]:
        if not (self.folder / ANSWERS).exists():
            return []
        of_triplets = "triplet_accuracy" in self.record.metrics
        with (self.folder / ANSWERS).open(encoding="utf-8", newline="") as file:
            rows = [list(map(as_written, row[:3])) for row in csv.reader(file) if row[1] != row[2]][1:]
        return [Mistake(shown.split(TRIPLET_SEPARATOR) if of_triplets else [shown], *rest) for shown, *rest in rows]

    def confusions(self, count: int) -> list[tuple[tuple[str, str], int]]:
        return (
            Counter(mistake[1:] for mistake in self.mistakes).most_common(count)
            if "top1" in self.record.metrics
            else []
        )

    def with_weights(self) -> Path:
        fetch_run(self.folder, with_weights=True)
        return self.folder

    def write_weights(self, path: Path) -> None:
        """With any backbone that it shares, where its card looks for that."""
        backbone = backbone_of(self.with_weights())
        with zipfile.ZipFile(path, "w") as archive:
            for file in sorted({*self.folder.iterdir(), *backbone.iterdir()}):
                archive.write(file, file.relative_to(self.sweep.folder))
