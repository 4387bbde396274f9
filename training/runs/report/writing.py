"""A finished sweep's report, and its tables and figures as files."""

from collections.abc import Sequence
from pathlib import Path

from experiments.datasets.files import atomically
from experiments.datasets.folder import SIMULATED_WARNING
from experiments.datasets.tables import write_table
from training.engine.config import Plan
from training.engine.grid import all_records
from training.runs.report import latex
from training.runs.report.figures import loss_curves
from training.runs.report.findings import Finding, findings_of
from training.runs.report.page import render_page
from training.runs.report.tables import Gain, gains, paper_tables
from training.runs.sweeps import PAPER, REPORT


def write_report(name: str, plan: Plan, folder: Path) -> None:
    """`folder` is where the engine wrote its results."""
    records = all_records(plan, folder)
    pretraining = [record for record in records if "next_frame_mse" in record.metrics]
    findings = findings_of([record for record in records if record not in pretraining])
    with atomically(folder / PAPER) as scratch:
        scratch.mkdir()
        _write_paper_files(scratch, findings, records[0].simulated)
    with atomically(folder / REPORT) as scratch:
        scratch.write_text(render_page(name, plan, findings, pretraining, folder / PAPER), encoding="utf-8")


def _write_paper_files(folder: Path, findings: Sequence[Finding], simulated: bool) -> None:
    warning = SIMULATED_WARNING if simulated else ""
    curves = loss_curves(findings)
    losses = [(c.model, c.arm, *point) for of_model in curves.values() for c in of_model for point in c.points]
    parts = {f"table{t.number}": (t.columns, t.rows, latex.table(t, warning)) for t in paper_tables(findings)}
    parts["figure4"] = (["model", "arm", "epoch", "validation_loss"], losses, latex.loss_figure(curves, warning))
    if drawn := [gain for gain in gains(findings) if gain.percent_difference is not None]:
        parts["figure5"] = (Gain._fields, drawn, latex.gain_figure(drawn, warning))
    for name, (columns, rows, source) in parts.items():
        write_table(folder / f"{name}.csv", columns, rows, simulated=simulated)
        (folder / f"{name}.tex").write_text(source, encoding="utf-8")
