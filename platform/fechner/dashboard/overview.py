"""The dashboard's first page."""

from typing import Any

from django.http import HttpRequest

from experiments.studies.models import Study
from experiments.studies.standing import standing_of
from training.runs.models import Dataset, Sweep

NEWEST = 6


def add_overview(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    may = request.user.has_perm
    studies = Study.objects.filter(pool_size__gt=0).order_by("-pk")[: NEWEST * may("studies.view_study")]
    return context | {
        "title": "Overview",
        "studies": [(study, standing_of(study)) for study in studies],
        "datasets": Dataset.objects.order_by("-pk")[: NEWEST * may("runs.view_dataset")],
        "sweeps": Sweep.objects.order_by("-pk")[: NEWEST * may("runs.view_sweep")],
    }
