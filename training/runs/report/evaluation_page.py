"""The part of the page that shows alignment and evaluations."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from training.engine.config import SOURCE
from training.engine.outcome import Measured, Outcome
from training.runs.report.changes import changes_in, verdict_on_harm, verdict_on_triplets
from training.runs.report.evaluated import Evaluated
from training.runs.report.files import PaperFiles
from training.runs.report.findings import usual_settings
from training.runs.report.scale import CLASS_COLOURS

MAP_COLUMNS = ["dataset", "model", "arm", "method", "class", "x", "y"]


def evaluation_context(outcome: Outcome, files: PaperFiles) -> dict[str, Any]:
    evaluated, train = Evaluated(outcome.measured), outcome.plan.train
    verdicts = {}
    for model in train.models:
        on_triplets = verdict_on_triplets(evaluated, model.name, train.arms) if train.aligns else ""
        if verdict := f"{on_triplets} {verdict_on_harm(evaluated, model.name)}".strip():
            verdicts[model.name] = verdict
    kinds = [
        {
            "tables": [(table, files.add_table(table)) for table in evaluated.tables(kind)],
            "measured": [
                {"name": found.name, "method": found.description.method, "shares": evaluated.shares_of_ceiling(found)}
                for found in outcome.measured
                if found.kind == kind
            ],
            "maps": _maps([found for found in outcome.measured if found.kind == kind], files),
        }
        for kind in dict.fromkeys(found.kind for found in outcome.measured)
    ]
    return {
        "model_verdicts": verdicts,
        "changes": changes_in(evaluated.tests),
        "kinds": kinds,
        "aligned": list(_aligned_runs(outcome)),
        "source": SOURCE,
    }


def _aligned_runs(outcome: Outcome) -> Iterator[dict[str, Any]]:
    for model, arm in dict.fromkeys((record.run.model, record.run.arm) for record in outcome.aligned):
        records = [record for record in outcome.aligned if (record.run.model, record.run.arm) == (model, arm)]
        yield {"record": records[0], "settings": usual_settings(records)}


def _maps(measured: list[Measured], files: PaperFiles) -> dict[str, Any] | None:
    """The supplement's Figure 1, for the first seed."""
    figures, rows = [], []
    for found in measured:
        classes, seed, panels = found.description.classes, next(iter(found.by_run)).seed, []
        for run, measurement in found.by_run.items():
            for method, points in measurement.maps.items() if run.seed == seed else ():
                rows += [[found.name, run.model, run.arm, method, classes[int(n)], x, y] for x, y, n in points.tolist()]
                panels.append({"run": run, "method": method, "dots": _dots(points)})
        if panels:
            panels.sort(key=lambda panel: str(panel["method"]))
            figures.append({"name": found.name, "panels": panels, "legend": zip(classes, CLASS_COLOURS, strict=False)})
    return {"figures": figures, "downloads": files.add("maps", MAP_COLUMNS, rows)} if figures else None


def _dots(points: Any) -> list[tuple[str, str]]:
    """For each class, its colour and an SVG path. Both axes have one scale, from 0 to 100."""
    places = points[:, :2] - (points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2
    places = 50 + 46 * places / (np.abs(places).max() or 1)
    return [
        (CLASS_COLOURS[int(number)], "".join(f"M{x:.1f} {100 - y:.1f}h0" for x, y in places[points[:, 2] == number]))
        for number in np.unique(points[:, 2])
    ]
