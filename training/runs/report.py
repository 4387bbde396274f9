"""A sweep's self-contained report."""

import statistics
from collections import defaultdict
from typing import Any

from django.template.loader import render_to_string

from experiments.datasets.folder import SIMULATED_WARNING, PsychDataset
from experiments.datasets.publishing.card import summary
from training.engine.arms import ARMS
from training.engine.comparisons import compare_arms
from training.engine.config import SOURCE
from training.engine.grid import all_records
from training.engine.results import RunRecord
from training.runs.models import Sweep
from training.runs.sweeps import plan_of
from training.runs.verdict import Tested, tested, verdict


def render_report(sweep: Sweep) -> str:
    plan = plan_of(sweep)
    records = all_records(plan, sweep.folder)
    datasets = {SOURCE: PsychDataset(plan.dataset)} | {to.name: PsychDataset(to.dataset) for to in plan.transfer}
    tests = tested(compare_arms(records))
    grouped = defaultdict(list)
    for record in records:
        grouped[record.run.dataset, record.run.model].append(record)
    return render_to_string(
        "report.html",
        {
            "name": sweep.name,
            "warning": SIMULATED_WARNING if sweep.simulated else "",
            "sections": [
                _section(runs, [test for test in tests if (test.comparison.dataset, test.comparison.model) == key])
                for key, runs in grouped.items()
            ],
            "datasets": [{"summary": summary(d.manifest), "hash": d.hash} for d in datasets.values()],
            "arms": {arm: ARMS[arm].description for arm in plan.train.arms},
            "train": plan.train,
            "has_transfers": bool(plan.transfer),
            "rt_max_ms": next((record.rt_max_ms for record in records if record.rt_max_ms), None),
            "devices": sorted({record.device for record in records}),
            "versions": records[0].versions,
        },
    )


def _section(records: list[RunRecord], tests: list[Tested]) -> dict[str, Any]:
    """All figures are in percent, or percentage points."""
    scores = defaultdict(list)
    for record in records:
        scores[record.run.arm].append(100 * record.metrics["top1"])
    first = records[0]
    return {
        "title": first.run.model + ("" if first.run.dataset == SOURCE else f", transferred to {first.run.dataset}"),
        "record": first,
        "verdict": verdict(tests, list(scores)),
        "chance": 100 / len(first.classes),
        "arms": [
            {
                "name": arm,
                "scores": of_arm,
                "mean": statistics.fmean(of_arm),
                "sd": statistics.stdev(of_arm) if of_arm[1:] else None,
            }
            for arm, of_arm in scores.items()
        ],
        "comparisons": _comparison_rows(tests),
    }


def _comparison_rows(tests: list[Tested]) -> list[dict[str, Any]]:
    """Each also has its place on a plot that is centred on no difference, from 0 to 100."""
    ends = [{"difference": c.difference, "low": c.low, "high": c.high} for c, _ in tests]
    reach = 1.1 * max((abs(value or 0) for row in ends for value in row.values()), default=0) or 1
    return [
        test.comparison._asdict()
        | {"adjusted_p": test.adjusted_p}
        | {name: 100 * value for name, value in row.items() if value is not None}
        | {f"{name}_x": 50 + 50 * value / reach for name, value in row.items() if value is not None}
        for test, row in zip(tests, ends, strict=True)
    ]
