"""Leasing trials to sessions, and taking back those that got no usable answer.

Callers hold the study's lock (see `locked`).
"""

import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Max, Min, QuerySet, TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from experiments.studies.budget import places_left
from experiments.studies.models import PoolTrial, Session, Study
from experiments.studies.planning import prefer_distinct
from experiments.studies.trials import Trial

# A trial that careful people keep missing would otherwise recruit, and cost, for ever.
MAX_MISSES = 3
LOOK_AHEAD = 4


@contextmanager
def locked(study: Study) -> Iterator[None]:
    """A transaction in which nobody else changes this study's sessions or pool."""
    with transaction.atomic():
        lock_study(pk=study.pk)
        yield


def lock_study(**lookup: Any) -> Study | None:
    # SQLite ignores FOR UPDATE, but there the whole transaction is exclusive.
    return Study.objects.select_for_update(no_key=True).filter(**lookup).first()


def pool_ids(trials: Iterable[Trial]) -> list[int]:
    """The pool's rows that these trials came from. Spare trials have none."""
    return [trial.origin for trial in trials if trial.role == "scored" and trial.origin]


def free_trials(study: Study) -> QuerySet[PoolTrial]:
    return PoolTrial.objects.filter(study=study, holder__isnull=True)


def free_in_turn(study: Study, condition: str) -> QuerySet[PoolTrial]:
    """Asked for by a range, so that only the index of free trials has this order.

    Given an equality, PostgreSQL walks the primary key instead, past every trial that was ever leased.
    """
    return free_trials(study).filter(condition__range=(condition, condition)).order_by("condition", "id")


def active_sessions(study: Study) -> QuerySet[Session]:
    return study.sessions.filter(status=Session.Status.ACTIVE, preview=False)


def open_condition(study: Study) -> str | None:
    """The condition that the next person should get; None if the study has no place for them."""
    if study.stopped or places_left(study) == 0:
        return None
    wanted = study.task.trials_per_participant
    with_room = []
    for condition in study.task.by_condition:
        free = free_in_turn(study, condition)[:wanted].count()
        # Each finisher hands back a few trials. Recruiting somebody for each handful would never end.
        if free == wanted or (
            free and not active_sessions(study).filter(condition=condition, topping_up=True).exists()
        ):
            with_room.append(condition)
    if len(with_room) < 2:
        return next(iter(with_room), None)
    counting = active_sessions(study) | study.sessions.filter(included=True)
    people = Counter(counting.values_list("condition", flat=True))
    return min(with_room, key=people.__getitem__)


def lease(session: Session, rng: random.Random) -> list[Trial]:
    """A whole session's scored trials. If the pool runs short, spare trials make up the number."""
    task = session.task
    wanted = task.trials_per_participant
    leased: list[Trial] = []
    if not session.preview:
        free = free_in_turn(session.study, session.condition)
        offered = _first(free, wanted)
        if len({task.question(trial) for trial in offered}) == len(offered) > 0:
            ids = pool_ids(offered)
            leased, taken = (
                offered,
                free_trials(session.study).filter(condition=session.condition, id__range=(ids[0], ids[-1])),
            )
        else:
            leased = prefer_distinct(task, _first(free, LOOK_AHEAD * wanted), wanted)
            taken = PoolTrial.objects.filter(pk__in=pool_ids(leased))
        taken.update(holder=session)
    if len(leased) < wanted:
        session.topping_up = True
        session.save(update_fields=["topping_up"])
        leased += _spares(session, leased, rng)
    return leased


def _first(rows: QuerySet[PoolTrial], count: int) -> list[Trial]:
    """Parsed all at once, since everybody else waits meanwhile."""
    found = rows.values_list("pk", Cast("trial", TextField()))[:count]
    trials = from_json(f"[{','.join(text for _, text in found)}]")
    return [Trial(*row)._replace(origin=pk) for (pk, _), row in zip(found, trials, strict=True)]


def _spares(session: Session, leased: list[Trial], rng: random.Random) -> list[Trial]:
    task = session.task
    wanted = task.trials_per_participant - len(leased)
    planned = PoolTrial.objects.filter(study=session.study, condition=session.condition).order_by("id")
    ids = planned.aggregate(first=Min("id"), last=Max("id"))
    depth = wanted + len(leased)
    start = rng.randint(ids["first"], max(ids["first"], ids["last"] - depth + 1))
    offered = [Trial(*row) for row in planned.filter(id__gte=start).values_list("trial", flat=True)[:depth]]
    return prefer_distinct(task, offered * -(-wanted // len(offered)), wanted, leased)


def replace(trials: Mapping[int, Trial]) -> None:
    """By their row. `bulk_update` would build a CASE with a branch for each."""
    with connection.cursor() as cursor:
        rows = [(json.dumps(trial), pk) for pk, trial in trials.items()]
        cursor.executemany(f"UPDATE {PoolTrial._meta.db_table} SET trial = %s, misses = 0 WHERE id = %s", rows)


def release_all(session: Session) -> None:
    session.held_trials.update(holder=None)


def reclaim(session: Session, trials: Iterable[Trial]) -> None:
    """Take back those of its trials that nobody else has leased since."""
    PoolTrial.objects.filter(pk__in=pool_ids(trials), holder__isnull=True).update(holder=session)


def release_missed(session: Session, trials: Iterable[Trial]) -> None:
    missed = session.held_trials.filter(pk__in=pool_ids(trials))
    missed.update(misses=F("misses") + 1)
    missed.filter(misses__lt=MAX_MISSES).update(holder=None)
