"""How sessions end: what is owed, whether the answers count, and what goes back to the pool."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone

from experiments.datasets.errors import InputError
from experiments.projects.log import Kind, log
from experiments.studies import pool
from experiments.studies.design import Exit
from experiments.studies.models import (
    TRIAL_IDS_PER_SESSION,
    Erasure,
    Payment,
    Playlist,
    Response,
    Session,
    Study,
    erased_id,
)
from experiments.studies.performance import Sheet, Stage

Status = Session.Status
UNFINISHED = (Status.ACTIVE, Status.DROPPED_OUT)


def end(sheet: Sheet, status: Session.Status) -> None:
    """End an unfinished session. The caller holds the study's lock."""
    session = sheet.session
    session.status, session.exit, session.ended_at = status, status, timezone.now()
    if status == Status.COMPLETE:
        session.flags = session.task.quality.flags(sheet.performance())
    _record_pay(sheet)
    _settle(sheet)


def _record_pay(sheet: Sheet) -> None:
    if not sheet.session.preview:
        Payment.objects.update_or_create(session=sheet.session, defaults={"amount": _owed(sheet)})


def _owed(sheet: Sheet) -> Decimal:
    """An exit's own pay, or else the reward in proportion to the trials answered."""
    task = sheet.session.task
    amount = task.exits.get(sheet.session.status, Exit()).pay
    if amount is None:
        to_do = len(sheet.outcomes) + len(sheet.unanswered(sheet.main))
        amount = task.reward * len(sheet.outcomes) / to_do
    return Decimal(f"{amount:.2f}")


def _settle(sheet: Sheet) -> None:
    """Save the session with its verdict, and let it hold exactly the trials that it has filled."""
    session = sheet.session
    passes = not any(flag["excludes"] for flag in session.flags) if session.overruled is None else session.overruled
    session.included = session.status == Status.COMPLETE and passes and not session.preview
    session.save()
    if session.included:
        outcomes = sheet.outcomes.values()
        pool.reclaim(session, [outcome.trial for outcome in outcomes if outcome.usable])
        pool.release_missed(session, [outcome.trial for outcome in outcomes if not outcome.usable])
    else:
        pool.release_all(session)
    if not session.preview:
        Study.objects.filter(pk=session.study_id).update(revision=F("revision") + 1)


def leave(session: Session, status: Session.Status) -> None:
    with pool.locked(session.study):
        session.reload()
        if session.status in UNFINISHED:
            end(Sheet(session), status)


def withdraw(session: Session, by: object = "the participant") -> None:
    """Erase all that the person gave, and their ID. What they are owed stays, and a search for the ID finds it."""
    with pool.locked(session.study):
        session.reload()
        if session.status == Status.WITHDRAWN:
            return
        log(session.project_id, by, Kind.ERASED, f"Erased session {session.pk} of {session.study}.")
        if not session.consented_at:  # nothing is owed, and they may still take part
            session.delete()
            return
        if session.status in UNFINISHED:
            end(Sheet(session), Status.WITHDRAWN)
        session.status, session.participant, session.overrule_reason = (
            Status.WITHDRAWN,
            erased_id(session.participant),
            "",
        )
        session.questionnaire, session.device, session.flags, session.problems = None, {}, [], []
        # Saved first: the session's row lock keeps answers from arriving behind the erasure.
        _settle(Sheet(session))
        session.responses.delete()
        if session.task.sampling == "staircase":  # its levels tell which answers were right
            blank = [trial._replace(perturbation="", level=0) for trial in session.trials()]
            Playlist.objects.filter(session=session).update(trials=blank)
        Erasure.objects.create(session=session)


def overrule(session: Session, include: bool | None, reason: str) -> None:
    """A researcher's verdict in place of the rules'. None hands the decision back to the rules."""
    with pool.locked(session.study):
        session.reload()
        if session.status != Status.COMPLETE or session.preview:
            raise InputError("Only a completed session can be included or excluded.")
        session.overruled, session.overrule_reason = include, reason
        _settle(Sheet(session))


def overrule_all(sessions: Sequence[Session], include: bool | None, reason: str, by: object) -> None:
    """For sessions of one study, with an entry in its project's log."""
    if include is not None and not reason:
        raise InputError("Give a reason for overruling the rules.")
    done: list[Session] = []
    try:
        for session in sessions:
            overrule(session, include, "" if include is None else f"{reason} ({by})")
            done.append(session)
    finally:
        if done:
            verb = {True: "Included", False: "Excluded", None: "Handed back to the rules"}[include]
            numbers = ", ".join(str(session.pk) for session in done)
            kind = Kind.INCLUDED if done[0].included else Kind.EXCLUDED
            log(done[0].project_id, by, kind, f"{verb}: session{'s' * (len(done) > 1)} {numbers} of {done[0].study}.")


def responses_of_each() -> QuerySet[Response]:
    """For a subquery of sessions."""
    first = OuterRef("pk") * TRIAL_IDS_PER_SESSION
    return Response.objects.filter(pk__gte=first, pk__lt=first + TRIAL_IDS_PER_SESSION)


def with_last_activity(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Adds `last_activity`. It is derived, so that storing a trial need not write to its session."""
    latest = responses_of_each().order_by("-pk")
    answered_at = Coalesce(Subquery(latest.values("received_at")[:1]), "seen_at")
    return sessions.annotate(last_activity=Greatest("seen_at", answered_at))


def drop_out(session: Session) -> None:
    """The caller holds the study's lock. The person may still come back and finish."""
    sheet = Sheet(session)
    if not isinstance(stage := sheet.stage(), Stage):  # they had answered everything, and only missed the last page
        end(sheet, stage)
        return
    session.status = Status.DROPPED_OUT
    _record_pay(sheet)
    _settle(sheet)


def expire_idle(study: Study) -> bool:
    """Returns whether anybody was idle."""
    cutoff = timezone.now() - timedelta(minutes=study.task.idle_minutes)
    candidates = study.sessions.filter(status=Status.ACTIVE, seen_at__lt=cutoff)
    idle = with_last_activity(candidates).filter(last_activity__lt=cutoff)  # type: ignore[misc]
    if not idle.exists():
        return False
    with pool.locked(study):
        for session in idle:
            drop_out(session)
    return True


def expire_all_idle() -> None:
    for study in Study.objects.filter(sessions__status=Status.ACTIVE).distinct():
        expire_idle(study)
