"""Arriving at a study. Looking takes no place in it; consenting does."""

import random
from collections.abc import Callable
from typing import Annotated, Literal

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from pydantic import Field

from experiments.studies import pool
from experiments.studies.answers import Device, Report
from experiments.studies.endings import UNFINISHED, expire_idle
from experiments.studies.models import Playlist, Session, Study, erased_id
from experiments.studies.participation import tokens
from experiments.studies.participation.refusal import Refusal
from experiments.studies.participation.steps import Step, end_step, next_step, step_from
from experiments.studies.participation.vouching import require_pass
from experiments.studies.performance import Sheet
from experiments.studies.planning import arrange

Status = Session.Status
Word = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class Arrival(Report):
    study: Word
    participant: Word
    device: Device
    preview: Word | None = None
    consent: Word | None = None
    """The version of the text that the person agreed to."""
    declines: bool = False
    prolific_token: Annotated[str, Field(max_length=8000)] | None = None
    admission: Word | None = None
    """Our own pass, for which that token was traded."""


@transaction.atomic
def enter(arrival: Arrival, *, simulated: bool = False, on_newcomer: Callable[[], None] = lambda: None) -> Step:
    """Safe to repeat, and to race: one person gets one session. If that is new, `on_newcomer` may still undo it."""
    study = pool.lock_study(slug=arrival.study, simulated=simulated, pool_size__gt=0)
    if study is None:
        raise Refusal(404, "there is no such study")
    preview = arrival.preview is not None
    if preview and not constant_time_compare(arrival.preview or "", tokens.preview_key(study)):
        raise Refusal(403, "the preview link is wrong")
    if not preview:
        require_pass(study, arrival.participant, arrival.admission)

    known = study.sessions.filter(
        participant__in=[arrival.participant, erased_id(arrival.participant)], preview=preview
    )
    session = known.first() or Session(study=study, participant=arrival.participant, preview=preview)
    was_stored, step = bool(session.pk), _receive(session, arrival)
    if session.pk and not was_stored:
        on_newcomer()
    return step


def _receive(session: Session, arrival: Arrival) -> Step:
    study, task, device, preview = session.study, session.study.task, arrival.device, session.preview
    suitable = device.kind in task.devices and min(device.screen_width, device.screen_height) >= task.min_screen_px
    if session.consented_at:
        if session.status in UNFINISHED and not suitable:
            return {"step": "wait", "reason": "change_device"}
        return next_step(session)

    session.device = device.model_dump()
    if not suitable:
        return _turn_away(session, Status.WRONG_DEVICE)
    if arrival.declines:
        return _turn_away(session, Status.DECLINED)
    condition, obstacle = (random.choice(list(task.by_condition)), None) if preview else _find_place(study)
    if obstacle and expire_idle(study):
        condition, obstacle = _find_place(study)
    if obstacle:
        return _turn_away(session, Status.FULL) if obstacle == "full" else {"step": "wait", "reason": obstacle}
    if arrival.consent != task.consent_version:
        return {"step": "consent", "version": task.consent_version}
    return step_from(_admit(session, condition))


def _find_place(study: Study) -> tuple[str, Literal["full", "paused", "busy"] | None]:
    """The newcomer's condition, or what keeps them out."""
    condition = pool.open_condition(study)
    if condition is None:
        return "", "full"
    if study.paused:
        return "", "paused"
    if study.max_active_sessions and pool.active_sessions(study).count() >= study.max_active_sessions:
        return "", "busy"
    return condition, None


def _turn_away(session: Session, status: Session.Status) -> Step:
    """These exits are not final: the person may come back on another device, or when there is room."""
    session.status, session.ended_at = status, timezone.now()
    if status == Status.DECLINED:
        session.device = {}
    session.save()
    return end_step(session)


def _admit(session: Session, condition: str) -> Sheet:
    study = session.study
    session.status, session.condition, session.ended_at = Status.ACTIVE, condition, None
    session.consent_version, session.consented_at = study.task.consent_version, timezone.now()
    session.seen_at = timezone.now()
    session.seed = f"{study.seed}-{session.participant if study.simulated else session.nonce}"
    session.save()
    rng = random.Random(session.seed)
    trials = arrange(session.task, pool.lease(session, rng), study.practice_bank, study.catalogue, rng)
    Playlist.objects.create(session=session, trials=trials)
    return Sheet.blank(session, trials)
