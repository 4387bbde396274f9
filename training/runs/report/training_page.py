"""The self-contained HTML page."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.template.loader import render_to_string

from experiments.datasets.folder import SIMULATED_WARNING, PsychDataset
from experiments.datasets.publishing.card import summary
from training.engine.arms import ARMS
from training.engine.config import Plan
from training.engine.metrics import METRICS
from training.engine.results import RunRecord
from training.runs.report.figures import GAIN_CAPTION, LOSS_CAPTION, Curve, Scale, loss_curves
from training.runs.report.findings import Finding
from training.runs.report.tables import Gain, gains, paper_tables

SYMBOLS = {"learning_rate": "rate", "weight_decay": "decay", "psi_lambda": "λ", "psi_c": "c", "dropout": "dropout"}


def render_page(
    name: str, plan: Plan, findings: Sequence[Finding], pretraining: Sequence[RunRecord], files: Path
) -> str:
    records = [record for finding in findings for of_arm in finding.arms.values() for record in of_arm]
    datasets = [PsychDataset(folder) for folder in (plan.dataset, *(to.dataset for to in plan.transfer))]
    return render_to_string(
        "report/page.html",
        {
            "name": name,
            "warning": SIMULATED_WARNING if records[0].simulated else "",
            "sections": list(map(_section, findings)),
            "tables": [(table, _downloads(files, f"table{table.number}")) for table in paper_tables(findings)],
            "losses": {
                "caption": LOSS_CAPTION,
                "panels": list(map(_loss_panel, loss_curves(findings).values())),
                "downloads": _downloads(files, "figure4"),
            },
            "gains": _gain_plot([gain for gain in gains(findings) if gain.percent_difference is not None], files),
            "pretraining": pretraining,
            "datasets": [{"summary": summary(dataset.manifest), "hash": dataset.hash} for dataset in datasets],
            "arms": {arm: ARMS[arm].description for arm in plan.train.arms},
            "train": plan.train,
            "has_transfers": bool(plan.transfer),
            "source_is_text": findings[0].metric == "cer",
            "has_prednet": any(record.architecture == "prednet" for record in records),
            "rt_max_ms": next((record.rt_max_ms for record in records if record.rt_max_ms), None),
            "devices": sorted({record.device for record in records}),
            "versions": sorted({f"{name} {number}" for record in records for name, number in record.versions.items()}),
        },
    )


def _downloads(files: Path, stem: str) -> list[dict[str, str]]:
    return [
        {"label": label, "name": file.name, "content": base64.b64encode(file.read_bytes()).decode()}
        for label, file in (("CSV", files / f"{stem}.csv"), ("LaTeX", files / f"{stem}.tex"))
    ]


def _section(finding: Finding) -> dict[str, Any]:
    """All figures are in percent, or percentage points."""
    metric, first = METRICS[finding.metric], finding.first
    summaries = {arm: finding.summary(arm, finding.metric) for arm in finding.arms}
    scale = Scale.over((100 * score for found in summaries.values() for score in found.scores), finest=0.5)
    tests = [test for test in finding.tests if test.comparison.metric == finding.metric]
    reach = 1.1 * max((abs(end or 0) for test in tests for end in test.comparison[5:8]), default=0) or 1
    return {
        "finding": finding,
        "metric": metric,
        "chance": 100 / len(first.classes) if finding.metric == "top1" else None,
        "original": 100 * first.original[finding.metric] if first.original else None,
        "scale": scale,
        "arms": [
            {
                "name": arm,
                "mean": 100 * found.mean,
                "places": [scale.place(100 * score) for score in found.scores],
                "settings": _usual_settings(finding.arms[arm]),
            }
            for arm, found in summaries.items()
        ],
        "comparisons": [
            {
                "test": test,
                "points": [None if end is None else 100 * end for end in test.comparison[5:8]],
                "places": [round(50 + 50 * (end or 0) / reach, 2) for end in test.comparison[5:8]],
            }
            for test in tests
        ],
    }


def _usual_settings(records: Sequence[RunRecord]) -> str:
    ((settings, count),) = Counter(record.settings for record in records).most_common(1)
    values = ", ".join(f"{SYMBOLS[key]} {value:g}" for key, value in settings.model_dump(exclude_none=True).items())
    return values + f" ({count} of {len(records)} seeds)" * (count < len(records))


def _loss_panel(curves: list[Curve]) -> dict[str, Any]:
    across = Scale.over([0, curves[0].points[-1][0]], finest=1)
    up = Scale.over(loss for curve in curves for _, loss in curve.points)
    return {
        "model": curves[0].model,
        "across": across.ticks,
        "up": [(label, 100 - place) for label, place in up.ticks],
        "curves": [
            (curve, " ".join(f"{across.place(epoch)},{100 - up.place(loss):.2f}" for epoch, loss in curve.points))
            for curve in curves
        ],
    }


def _gain_plot(drawn: Sequence[Gain], files: Path) -> dict[str, Any] | None:
    if not drawn:
        return None
    scale = Scale.over([0, *(end or 0 for gain in drawn for end in gain[5:8])], finest=0.1)
    zero, bars = scale.place(0), []
    for gain in drawn:
        tip, low, high = (scale.place(end or 0) for end in gain[5:8])
        bars.append({"gain": gain, "left": min(zero, tip), "width": round(abs(tip - zero), 2), "ends": (low, high)})
    downloads = _downloads(files, "figure5")
    return {"caption": GAIN_CAPTION, "scale": scale, "zero": zero, "bars": bars, "downloads": downloads}
