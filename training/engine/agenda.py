"""The measurements that a plan's evaluations ask for, and where they are kept. No torch."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from experiments.datasets.matrices import how_matched, read_matrix
from experiments.datasets.progress import Progress, unwatched
from training.engine.arms import ORIGINAL_ARM
from training.engine.evaluations.base import Description, Evaluation
from training.engine.evaluations.bench import Bench
from training.engine.events import Run
from training.engine.grid import seeds_of
from training.engine.plan import EMBEDDING, Plan

EVALUATIONS = "evaluations"


@dataclass(frozen=True)
class Item:
    evaluation: Evaluation
    bench: Bench
    runs: list[Run]
    """Their `dataset` is the evaluation's name."""
    random_models: list[str]
    """Those that are only evaluated, and have no weights to load."""

    @cached_property
    def identity(self) -> str:
        return self.evaluation.identity(self.bench.dataset.hash)

    @cached_property
    def description(self) -> Description:
        """Raises InputError if it cannot be measured."""
        dataset, has_models = self.bench.dataset, any(run.model != EMBEDDING for run in self.runs)
        self.evaluation.check(dataset.stimuli, dataset.manifest.task, has_models=has_models)
        found = self.evaluation.describe(self.bench)
        if self.random_models:
            found = found._replace(method=f"{found.method} The weights of {', '.join(self.random_models)} are random.")
        if not (embedding := self.evaluation.embedding):
            return found
        matched = how_matched(read_matrix(embedding).names, self.evaluation.order)
        return found._replace(method=f"{found.method} The embedding is {embedding.name}. {matched}")

    @property
    def folder_name(self) -> str:
        return self.identity[:32]

    def file(self, out: Path, run: Run) -> Path:
        return out / EVALUATIONS / self.folder_name / run.model / run.arm / f"seed-{run.seed}.npz"


def agenda_of(plan: Plan, cache: Path = Path(), progress: Progress = unwatched) -> list[Item]:
    """Every trained model is also measured untouched, so that what got worse shows."""
    train, items = plan.train, []
    taught = [plan.dataset, plan.labelled] if train.models and plan.evaluate else []
    datasets = {dataset.folder: dataset for dataset in plan.datasets}
    seen = frozenset(s.file for folder in taught if folder for s in datasets[folder].stimuli if s.split != "test")
    for evaluation in plan.evaluate:
        dataset = datasets[evaluation.dataset or plan.dataset]
        is_trained_on = bool(train.models) and dataset.hash == datasets[plan.dataset].hash
        bench = Bench(dataset, plan.seed, cache, progress, seen, is_trained_on, train.alignment.split)
        trained = product([model.name for model in train.models], dict.fromkeys([ORIGINAL_ARM, *train.arms]))
        untouched = [model for model in evaluation.models if model not in train.models]
        others = [model.name for model in untouched]
        random = [m.name for m in untouched if not (train.pretrained and (m.checkpoint or m.is_published))]
        subjects = [(*subject, seed) for subject, seed in product(trained, seeds_of(plan))]
        subjects += [(name, ORIGINAL_ARM, plan.seed) for name in others + [EMBEDDING] * bool(evaluation.embedding)]
        runs = [Run(dataset=evaluation.name, model=model, arm=arm, seed=seed) for model, arm, seed in subjects]
        items.append(Item(evaluation, bench, runs, random))
    return items
