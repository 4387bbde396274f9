"""What participants do. Each task is one file, and is listed here."""

from typing import Any

from experiments.datasets.sections import require_known
from experiments.studies.tasks.anchored_triplet import AnchoredTriplet
from experiments.studies.tasks.base import Task
from experiments.studies.tasks.matching import Matching
from experiments.studies.tasks.naming import Naming
from experiments.studies.tasks.same_different import SameDifferent
from experiments.studies.tasks.transcription import Transcription
from experiments.studies.tasks.triplet import Triplet

TASKS: dict[str, type[Task]] = {
    task.model_fields["task"].default: task
    for task in (SameDifferent, Matching, Triplet, AnchoredTriplet, Naming, Transcription)
}


def parse_design(given: Any, context: Any = None) -> Task:
    """The `[study]` section, checked against the keys of the task that it names."""
    if not isinstance(given, dict) or "task" not in given:
        raise ValueError(f"needs the key 'task': one of {', '.join(TASKS)}")
    return TASKS[require_known(str(given["task"]), TASKS, "task")].model_validate(given, context=context)
