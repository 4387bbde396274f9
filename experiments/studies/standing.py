"""How far a study has got."""

import math
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count
from django.utils import timezone

from experiments.studies import pool
from experiments.studies.endings import expire_idle, with_last_activity
from experiments.studies.models import PoolTrial, Session, Study

STALLED_AFTER = timedelta(seconds=60)


@dataclass(frozen=True)
class Standing:
    needed: int
    """Trials that the quota calls for."""
    filled: int
    given_up: int
    """Trials that got no usable answer from several included sessions, and are not asked again."""
    in_progress: int
    sessions: dict[str, int]
    """By status, without previews."""
    included: int
    stalled: int
    people_needed: int

    @property
    def quota_met(self) -> bool:
        return self.filled + self.given_up == self.needed

    @property
    def excluded(self) -> int:
        return self.sessions.get(Session.Status.COMPLETE, 0) - self.included


def standing_of(study: Study) -> Standing:
    expire_idle(study)
    active = pool.active_sessions(study)
    # Under the lock, because a trial that moved between two counts could seem filled.
    with pool.locked(study):
        free = dict(pool.free_trials(study).values_list("condition").annotate(Count("pk")))
        given_up = PoolTrial.objects.filter(study=study, misses__gte=pool.MAX_MISSES, holder__included=True).count()
        in_progress = PoolTrial.objects.filter(holder__in=active).count()
    people = study.sessions.filter(preview=False)
    cutoff = timezone.now() - STALLED_AFTER
    return Standing(
        needed=study.pool_size,
        filled=study.pool_size - sum(free.values()) - in_progress - given_up,
        given_up=given_up,
        in_progress=in_progress,
        sessions=dict(people.values_list("status").annotate(Count("pk"))),
        included=people.filter(included=True).count(),
        stalled=with_last_activity(active).filter(last_activity__lt=cutoff).count(),  # type: ignore[misc]
        people_needed=sum(math.ceil(count / study.task.trials_per_participant) for count in free.values()),
    )
