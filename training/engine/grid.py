"""The runs that a plan asks for. No torch."""

from collections import defaultdict
from itertools import product
from pathlib import Path

from experiments.datasets.errors import InputError
from training.engine.config import FRAMES, SOURCE
from training.engine.events import SHARED_ARM, Run
from training.engine.model_choice import ModelChoice
from training.engine.plan import Plan
from training.engine.results import RunRecord, read_record


def seeds_of(plan: Plan) -> range:
    return range(plan.seed, plan.seed + plan.train.seeds)


def pretraining_run(plan: Plan, model: ModelChoice) -> Run | None:
    if model.family == "prednet" and plan.train.prednet.frames:
        return Run(dataset=FRAMES, model=model.name, arm=SHARED_ARM, seed=plan.seed)
    return None


def planned_runs(plan: Plan) -> list[Run]:
    datasets = [SOURCE, *(transfer.name for transfer in plan.transfer)]
    return [run for model in plan.train.models if (run := pretraining_run(plan, model))] + [
        Run(dataset=dataset, model=model.name, arm=arm, seed=seed)
        for dataset, model, arm, seed in product(datasets, plan.train.models, plan.train.arms, seeds_of(plan))
    ]


def pieces_of(plan: Plan) -> list[list[Run]]:
    """The runs, in the smallest groups that can be trained apart: an arm's run with its transfers, as a rule.

    A seed's arms stay together where they share work. A model's runs do where they all wait for its pre-training.
    """
    train, pieces = plan.train, defaultdict(list)
    arms_share = not train.aligns and (train.mode == "head" or train.source_epochs)
    order = {model.name: at for at, model in enumerate(train.models)}
    pretrained = {model.name for model in train.models if pretraining_run(plan, model)}
    for run in planned_runs(plan):
        within = () if run.model in pretrained else (run.seed, 0 if arms_share else train.arms.index(run.arm))
        pieces[order[run.model], *within].append(run)
    return [pieces[key] for key in sorted(pieces)]


def all_records(plan: Plan, out: Path) -> list[RunRecord]:
    records = []
    for run in planned_runs(plan):
        if (record := read_record(out, run)) is None:
            raise InputError(f"{out}: the results of {run} are missing")
        records.append(record)
    return records
