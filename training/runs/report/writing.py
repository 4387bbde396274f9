"""A finished sweep's report, as one self-contained page and as files."""

from pathlib import Path
from typing import Any

from django.template.loader import render_to_string

from experiments.datasets.files import atomically
from experiments.datasets.publishing.card import summary
from training.engine.arms import ARMS
from training.engine.outcome import Outcome
from training.engine.plan import Plan
from training.runs.report.evaluation_page import evaluation_context
from training.runs.report.files import PaperFiles
from training.runs.report.summary import summarise
from training.runs.report.training_page import training_context
from training.runs.sweeps import PAPER, REPORT


def write_report(name: str, plan: Plan, folder: Path) -> dict[str, Any]:
    """`folder` is where the engine wrote its results. Returns the summary."""
    outcome = Outcome(plan, folder)
    with atomically(folder / PAPER) as scratch:
        scratch.mkdir()
        files = PaperFiles(scratch, plan.simulated)
        context = evaluation_context(outcome, files)
        if plan.train.models and not plan.train.aligns:
            context |= training_context(outcome, files)
    environments = [
        *outcome.records,
        *(item.environment for found in outcome.measured for item in found.by_run.values()),
    ]
    context |= {
        "name": name,
        "warning": files.warning,
        "train": plan.train,
        "arms": {arm: ARMS[arm].description for arm in plan.train.arms if plan.train.models},
        "datasets": [{"summary": summary(dataset.manifest), "hash": dataset.hash} for dataset in plan.datasets],
        "devices": sorted({used.device for used in environments if used}),
        "versions": sorted(
            {f"{name} {number}" for used in environments if used for name, number in used.versions.items()}
        ),
    }
    with atomically(folder / REPORT) as scratch:
        scratch.write_text(render_to_string("report/page.html", context), encoding="utf-8")
    return summarise(outcome, context)
