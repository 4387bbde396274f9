"""The part of the page that shows PERCEP-TL's arms."""

from collections.abc import Sequence
from typing import Any

from training.engine.metrics import METRICS
from training.engine.outcome import Outcome
from training.runs.report import latex
from training.runs.report.figures import GAIN_CAPTION, LOSS_CAPTION, Curve, loss_curves
from training.runs.report.files import PaperFiles
from training.runs.report.findings import Finding, findings_of, usual_settings
from training.runs.report.scale import Scale
from training.runs.report.tables import Gain, gains, paper_tables


def training_context(outcome: Outcome, files: PaperFiles) -> dict[str, Any]:
    pretraining = [record for record in outcome.supervised if "next_frame_mse" in record.metrics]
    records = [record for record in outcome.supervised if record not in pretraining]
    findings = findings_of(records)
    curves = loss_curves(findings)
    losses = [(c.model, c.arm, *point) for of_model in curves.values() for c in of_model for point in c.points]
    return {
        "sections": list(map(_section, findings)),
        "tables": [(table, files.add_table(table)) for table in paper_tables(findings)],
        "losses": {
            "caption": LOSS_CAPTION,
            "panels": list(map(_loss_panel, curves.values())),
            "downloads": files.add(
                "figure4",
                ["model", "arm", "epoch", "validation_loss"],
                losses,
                latex.loss_figure(curves, files.warning),
            ),
        },
        "gains": _gain_plot([gain for gain in gains(findings) if gain.percent_difference is not None], files),
        "pretraining": pretraining,
        "has_transfers": bool(outcome.plan.transfer),
        "source_is_text": findings[0].metric == "cer",
        "has_prednet": any(record.architecture == "prednet" for record in records),
        "rt_max_ms": next((record.rt_max_ms for record in records if record.rt_max_ms), None),
    }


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
                "settings": usual_settings(finding.arms[arm]),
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


def _gain_plot(drawn: Sequence[Gain], files: PaperFiles) -> dict[str, Any] | None:
    if not drawn:
        return None
    scale = Scale.over([0, *(end or 0 for gain in drawn for end in gain[5:8])], finest=0.1)
    zero, bars = scale.place(0), []
    for gain in drawn:
        tip, low, high = (scale.place(end or 0) for end in gain[5:8])
        bars.append({"gain": gain, "left": min(zero, tip), "width": round(abs(tip - zero), 2), "ends": (low, high)})
    downloads = files.add("figure5", Gain._fields, drawn, latex.gain_figure(drawn, files.warning))
    return {"caption": GAIN_CAPTION, "scale": scale, "zero": zero, "bars": bars, "downloads": downloads}
