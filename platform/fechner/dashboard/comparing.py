"""Several finished sweeps side by side: what they differ in, their scores, and their curves."""

from collections import defaultdict
from typing import Any

from experiments.projects.access import visible
from fechner.dashboard import charts
from fechner.dashboard.pages import Page, number
from training.engine.metrics import metric_named
from training.runs.models import Sweep

MAX_SWEEPS = 8
MAX_CURVES = 20


def _settings(sweep: Sweep) -> dict[str, str]:
    def flat(given: dict[str, Any], prefix: str = "") -> dict[str, str]:
        found: dict[str, str] = {}
        for key, value in given.items():
            if isinstance(value, dict):
                found |= flat(value, f"{key}.")
            elif isinstance(value, list):
                found[prefix + key] = ", ".join(str(one["name"] if isinstance(one, dict) else one) for one in value)
            else:
                found[prefix + key] = "default" if value is None else str(value)
        return found

    return {"dataset": str(sweep.dataset), "seed": str(sweep.plan["seed"])} | flat(sweep.plan["train"])


class Compare(Page):
    template, section, title = "compare", "training", "Compare sweeps"

    def context(self) -> dict[str, Any]:
        chosen = visible(self.user, Sweep).filter(pk__in=list(map(number, self.request.GET.getlist("sweep"))))
        done = chosen.filter(status=Sweep.Status.DONE).select_related("dataset").defer("dataset__unused_rows")
        sweeps = list(done.order_by("pk")[:MAX_SWEEPS])
        settings = list(map(_settings, sweeps))
        keys = dict.fromkeys(key for of_sweep in settings for key in of_sweep)
        differences = {key: [of_sweep.get(key, "–") for of_sweep in settings] for key in keys}

        tables: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        curves: dict[str, charts.Points] = {}
        for sweep in sweeps:
            for dataset, metric, model, arm, mean, error in sweep.summary.get("scores", ()):
                tables[dataset, metric].append(
                    {"sweep": sweep, "model": model, "arm": arm, "mean": mean, "error": error}
                )
            curves |= {f"{sweep.pk}: {model}, {arm}": points for model, arm, points in sweep.summary.get("losses", ())}
        return {
            "sweeps": sweeps,
            "most": MAX_SWEEPS,
            "is_simulated": any(sweep.simulated for sweep in sweeps),
            "datasets_differ": len({sweep.dataset.hash for sweep in sweeps}) > 1,
            "differences": {key: values for key, values in differences.items() if len(set(values)) > 1},
            "tables": [
                (
                    dataset,
                    named := metric_named(metric),
                    sorted(rows, key=lambda r: r["mean"], reverse=named.higher_is_better),
                )
                for (dataset, metric), rows in tables.items()
            ],
            "chart": charts.lines(dict(list(curves.items())[:MAX_CURVES]), "Epoch", "Validation loss")
            if curves
            else None,
            "hidden_curves": max(0, len(curves) - MAX_CURVES),
        }
