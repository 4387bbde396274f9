"""What the dashboard keeps of a finished sweep, to show its verdict and to compare it with others."""

from collections import defaultdict
from typing import Any

from training.engine.outcome import Outcome
from training.engine.results import results_of
from training.runs.report.figures import mean_losses
from training.runs.report.findings import summary_of


def summarise(outcome: Outcome, context: dict[str, Any]) -> dict[str, Any]:
    values, records = defaultdict(list), defaultdict(list)
    for run, score, _ in [*results_of(outcome.supervised), *(r for found in outcome.measured for r in found.results)]:
        if not score.condition:
            values[run.dataset, score.metric, run.model, run.arm].append(score.value)
    for record in outcome.records:
        if record.run.dataset == "source" and record.validation_losses:
            records[record.run.model, record.run.arm].append(record)
    findings = [section["finding"] for section in context.get("sections", ())]
    return {
        "verdicts": [*((finding.title, finding.verdict) for finding in findings), *context["model_verdicts"].items()],
        "scores": [[*key, *summary_of(scores)[:2]] for key, scores in values.items()],
        "losses": [[*key, mean_losses(of_arm)] for key, of_arm in records.items()],
    }
