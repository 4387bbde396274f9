import math
import statistics
from collections import defaultdict

from django.conf import settings
from django.db import migrations

from experiments.datasets.folder import PsychDataset
from experiments.datasets.sections import fingerprint


def link_sessions(apps, schema_editor):
    for dataset in apps.get_model("runs", "Dataset").objects.filter(status="done", study__isnull=False):
        counted = PsychDataset(settings.DATASETS / dataset.hash).counted_participants()
        seeds = dataset.study.sessions.values_list("pk", "seed")
        dataset.sessions.set([pk for pk, seed in seeds if f"p{fingerprint(seed)[:10]}" in counted])


def keep_scores(apps, schema_editor):
    """So that finished sweeps can be compared. Their verdicts stay in their reports."""
    for sweep in apps.get_model("runs", "Sweep").objects.filter(status="done"):
        by_seed = defaultdict(dict)
        for event in sweep.events.filter(data__type="finished").order_by("pk").values_list("data", flat=True):
            run = event["run"]
            for metric, value in event["metrics"].items():
                by_seed[run["dataset"], metric, run["model"], run["arm"]][run["seed"]] = value
        scores = []
        for key, of_seeds in by_seed.items():
            values = list(of_seeds.values())
            error = statistics.stdev(values) / math.sqrt(len(values)) if values[1:] else None
            scores.append([*key, statistics.fmean(values), error])
        sweep.summary = sweep.summary or {"scores": scores}
        sweep.save(update_fields=["summary"])


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_projects")]

    operations = [
        migrations.RunPython(link_sessions, migrations.RunPython.noop),
        migrations.RunPython(keep_scores, migrations.RunPython.noop),
    ]
