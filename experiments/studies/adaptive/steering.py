"""Steering a study by its answers: rewriting the next trials of its pool, and stopping it.

A worker does this between sessions. Serving never waits for it, and a trial that it has not reached stays as planned.
"""

import numpy as np
from django.db.models import F

from experiments.datasets.labels import Labels
from experiments.projects.log import Kind, log
from experiments.studies import insight, pool
from experiments.studies.adaptive.next_stimuli import next_stimuli
from experiments.studies.adaptive.next_triplets import next_triplets
from experiments.studies.models import PoolTrial, Steering, Study
from experiments.studies.tasks.triplet import Triplet
from experiments.studies.trials import Trial

MOST_TRIALS_AHEAD = 20_000
ROWS_PER_TRANSACTION = 200
# With fewer, a high reliability may be luck.
FEWEST_JUDGMENTS_TO_STOP = 3
Rows = dict[int, Trial]


def steer_changed() -> None:
    """A simulation steers itself, so that it comes out the same each time."""
    behind = Steering.objects.filter(study__simulated=False).exclude(revision=F("study__revision"))
    for pk in behind.values_list("pk", flat=True).order_by("?"):  # so that one that fails holds no other up
        steer(Study.objects.get(pk=pk))


def steer(study: Study) -> None:
    task, row = study.task, Steering.objects.filter(study=study)
    as_seen = row.filter(wants_features=row.values_list("wants_features", flat=True).get())
    with insight.summing_up:
        adapts_labels = task.sampling == "adaptive" and not isinstance(task, Triplet)
        tally, labels = insight.refresh(study) if task.target_reliability or adapts_labels else (None, None)
        if labels and task.target_reliability:
            _stop_if_reliable(study, labels, task.target_reliability)
        if tally and adapts_labels:
            _rewrite(study, next_stimuli(study, tally.timed, _ahead(study)))
        elif task.sampling == "adaptive" and isinstance(task, Triplet):
            _rewrite(study, next_triplets(study, task, _ahead(study)))
    # Unless features came meanwhile, which call for another turn.
    as_seen.update(revision=study.revision)


def _stop_if_reliable(study: Study, labels: Labels, target: float) -> None:
    if not (reliability := labels.statistics.reliability):
        return
    judgments = [stimulus.judgments for stimulus in labels.stimuli]
    is_covered = min(judgments) > 0 and np.mean(judgments) >= FEWEST_JUDGMENTS_TO_STOP
    if is_covered and reliability.whole >= target:
        reason = f"The RT labels reached a reliability of {reliability.whole:.2f}."
        if Study.objects.filter(pk=study.pk, stopped="", goes_on=False).update(stopped=reason):
            log(study.project_id, "Fechner", Kind.RECRUITED, f"Stopped {study}. {reason}")


def _ahead(study: Study) -> Rows:
    """The trials that those who come next will get."""
    people = study.max_active_sessions or study.wave
    rows = pool.free_in_turn(study, "").values_list("pk", "trial")
    found = rows[: min((people + 1) * study.task.trials_per_participant, MOST_TRIALS_AHEAD)]
    return {pk: trial for pk, row in found if (trial := Trial(*row)).sampling != "random"}


def _rewrite(study: Study, rows: Rows) -> None:
    """In short transactions. A trial that somebody has leased meanwhile is left alone."""
    keys = list(rows)
    for start in range(0, len(keys), ROWS_PER_TRANSACTION):
        with pool.locked(study):
            free = PoolTrial.objects.filter(pk__in=keys[start : start + ROWS_PER_TRANSACTION], holder=None)
            pool.replace({pk: rows[pk]._replace(sampling="adaptive") for pk in free.values_list("pk", flat=True)})
