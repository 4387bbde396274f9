"""All that a finished sweep measured, and the tables that hold it. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically
from experiments.datasets.folder import PsychDataset
from experiments.datasets.tables import write_table
from experiments.datasets.triplets import read_triplets
from training.engine.agenda import agenda_of
from training.engine.comparisons import Comparison, compare_arms
from training.engine.config import SOURCE
from training.engine.evaluations.base import Description
from training.engine.evaluations.triplets import describe_triplets
from training.engine.events import Run
from training.engine.grid import all_records
from training.engine.plan import Plan
from training.engine.results import CEILINGS, TEST_SCORES, Result, RunRecord, before_training, results_of, run_folder
from training.engine.scores import Measurement


class Measured(NamedTuple):
    """One evaluation, or the test of the arms that learnt triplets."""

    name: str
    kind: str
    description: Description
    by_run: dict[Run, Measurement]

    @property
    def results(self) -> list[Result]:
        return [Result(run, score) for run, measurement in self.by_run.items() for score in measurement.scores]


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    out: Path

    @cached_property
    def records(self) -> list[RunRecord]:
        return all_records(self.plan, self.out)

    @property
    def supervised(self) -> list[RunRecord]:
        """Those of runs that learnt classes, text or frames."""
        return [record for record in self.records if not self._is_aligned(record)]

    @property
    def aligned(self) -> list[RunRecord]:
        return list(filter(self._is_aligned, self.records))

    def _is_aligned(self, record: RunRecord) -> bool:
        return self.plan.train.aligns and record.run.dataset == SOURCE

    @cached_property
    def measured(self) -> list[Measured]:
        found = []
        if self.aligned:
            dataset = PsychDataset(self.plan.dataset)
            description = describe_triplets(dataset, read_triplets(dataset, self.plan.train.alignment.split))
            files = {record.run: run_folder(self.out, record.run) / TEST_SCORES for record in self.aligned}
            found.append(Measured(SOURCE, "triplets", description, self._loaded(files)))
        for item in agenda_of(self.plan):
            by_run = self._loaded({run: item.file(self.out, run) for run in item.runs})
            found.append(Measured(item.evaluation.name, item.evaluation.kind, item.description, by_run))
        return found

    def _loaded(self, files: dict[Run, Path]) -> dict[Run, Measurement]:
        if missing := [run for run, file in files.items() if not file.exists()]:
            raise InputError(f"{self.out}: the results of {missing[0]} are missing")
        return {run: Measurement.load(file) for run, file in files.items()}

    def write_tables(self) -> None:
        trained, evaluated = results_of(self.supervised), [r for found in self.measured for r in found.results]
        results = [*trained, *before_training(self.supervised), *evaluated]
        tables: dict[str, tuple[Sequence[str], Sequence[Sequence[Any]]]] = {
            "results.csv": (
                ["dataset", "model", "arm", "seed", "metric", "condition", "value"],
                [[run.dataset, run.model, run.arm, run.seed, *score[:3]] for run, score, _ in results],
            ),
            "comparisons.csv": (Comparison._fields, compare_arms([*trained, *evaluated])),
        }
        if references := [[found.name, *r] for found in self.measured for r in found.description.references]:
            tables[CEILINGS] = (["dataset", "metric", "condition", "reference", "value"], references)
        else:
            (self.out / CEILINGS).unlink(missing_ok=True)
        for name, (columns, rows) in tables.items():
            with atomically(self.out / name) as scratch:
                write_table(scratch, columns, rows, simulated=self.plan.simulated)
