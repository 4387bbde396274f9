"""How far a study has got."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta

from django.db.models import Count, F, Q, Value
from django.utils import timezone

from experiments.studies import pool
from experiments.studies.budget import places_left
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
    consented: int
    included: int
    stalled: int
    people_needed: int
    revision: int
    stopped: str
    """Why it admits nobody although its quota is not met."""

    @property
    def quota_met(self) -> bool:
        return self.filled + self.given_up == self.needed

    @property
    def has_enough(self) -> bool:
        return self.quota_met or bool(self.stopped)

    @property
    def excluded(self) -> int:
        return self.sessions.get(Session.Status.COMPLETE, 0) - self.included

    @property
    def funnel(self) -> dict[str, int]:
        return {
            "Arrived": sum(self.sessions.values()),
            "Consented": self.consented,
            "Completed": self.sessions.get(Session.Status.COMPLETE, 0),
            "Included": self.included,
        }


def standing_of(study: Study, earlier: Standing | None = None) -> Standing:
    """The pool is large, and is not counted again if no session has changed since the `earlier` standing."""
    expire_idle(study)
    active = pool.active_sessions(study)
    by_status = study.sessions.filter(preview=False).values_list("status")
    counts = list(by_status.annotate(Count("pk"), Count("consented_at"), counted=Count("pk", filter=Q(included=True))))
    sessions = {status: count for status, count, _, _ in counts}
    cutoff = timezone.now() - STALLED_AFTER
    stalled = with_last_activity(active).filter(last_activity__lt=cutoff).count()  # type: ignore[misc]
    affordable = places_left(study)
    stopped = study.stopped or (
        "Its budget is spent." if affordable == 0 and Session.Status.ACTIVE not in sessions else ""
    )
    if earlier and (earlier.sessions, earlier.revision, earlier.stopped) == (sessions, study.revision, stopped):
        return replace(earlier, stalled=stalled)

    # In one statement, because a trial that moved between two counts could seem filled.
    parts = {
        "free": pool.free_trials(study),
        "given up": PoolTrial.objects.filter(study=study, misses__gte=pool.MAX_MISSES, holder__included=True),
        "in progress": PoolTrial.objects.filter(holder__in=active),
    }
    first, *others = (
        rows.annotate(part=Value(part), of=F("condition") if part == "free" else Value(""))
        .values_list("part", "of")
        .annotate(Count("pk"))
        for part, rows in parts.items()
    )
    found = list(first.union(*others, all=True))
    free, given_up, in_progress = ([count for of, _, count in found if of == part] for part in parts)
    people_needed = sum(math.ceil(count / study.task.trials_per_participant) for count in free)
    return Standing(
        needed=study.pool_size,
        filled=study.pool_size - sum(free) - sum(in_progress) - sum(given_up),
        given_up=sum(given_up),
        in_progress=sum(in_progress),
        sessions=sessions,
        consented=sum(row[2] for row in counts),
        included=sum(row[3] for row in counts),
        stalled=stalled,
        people_needed=0 if stopped else min(people_needed, people_needed if affordable is None else affordable),
        stopped=stopped,
        revision=study.revision,
    )
