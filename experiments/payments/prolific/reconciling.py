"""Keeping the ledger and Prolific in step. A worker does this, and every part is safe to repeat."""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from experiments.datasets.errors import InputError
from experiments.payments.ledger import money
from experiments.payments.models import Entry, Listing, Payout, Route, Submission
from experiments.payments.prolific.bonuses import send_bonuses
from experiments.payments.prolific.client import Client
from experiments.payments.prolific.listings import refresh, reward_of
from experiments.projects.log import Kind, log
from experiments.studies import pool
from experiments.studies.models import erased_id
from experiments.studies.standing import standing_of

SOON, USUALLY, SELDOM = timedelta(seconds=2), timedelta(seconds=60), timedelta(hours=1)
ASK_AGAIN_AFTER = timedelta(minutes=1)
APPROVALS_PER_CALL = 1000
APPROVED, AWAITING = "APPROVED", "AWAITING REVIEW"
FINAL = ("RETURNED", "TIMED-OUT", "REJECTED", "SCREENED OUT", "PARTIALLY APPROVED")
# Of a person's several submissions, that with the last of these is theirs.
PREFERENCE = ("RESERVED", "ACTIVE", AWAITING, APPROVED)


def reconcile_due() -> None:
    for listing in Listing.objects.filter(next_check_at__lte=timezone.now()).select_related("study__project"):
        row, lease = Listing.objects.filter(pk=listing.pk), timezone.now() + USUALLY
        if not row.filter(next_check_at=listing.next_check_at).update(next_check_at=lease):
            continue
        try:
            pause = reconcile(listing)
        except InputError as error:
            row.update(error=str(error))
        else:
            row.update(error="", checked_at=timezone.now())
            # Unless somebody has asked for another check meanwhile.
            row.filter(next_check_at=lease).update(next_check_at=timezone.now() + pause)


def reconcile(listing: Listing) -> timedelta:
    """Returns how long the next check can wait."""
    study, client = listing.study, Client.of(listing.study.project)
    refresh(listing, client)
    if not listing.is_published:
        return USUALLY
    _store(listing, list(client.submissions(listing.remote_id)))
    _note_approvals(listing)
    send_bonuses(listing, client)
    has_asked = _ask_for_approvals(listing, client)
    if listing.status == "ACTIVE" and (study.paused or standing_of(study).has_enough):
        client.transition(listing.remote_id, "PAUSE")
        refresh(listing, client)
        log(study.project_id, "Fechner", Kind.RECRUITED, f"Paused {study} on Prolific, since it admits nobody now.")
    is_waiting = study.payouts.filter(state__in=[Payout.State.QUEUED, Payout.State.PAYING]).exists()
    if has_asked or listing.status == "PUBLISHING":
        return SOON
    return SELDOM if listing.status == "COMPLETED" and not is_waiting else USUALLY


def _store(listing: Listing, rows: list[dict[str, Any]]) -> None:
    """Matched by the person, and never by a submission's ID in a link, which anybody could copy."""
    session_of = dict(listing.study.sessions.filter(preview=False).values_list("participant", "pk"))
    ranked = sorted(rows, key=lambda row: PREFERENCE.index(row["status"]) if row["status"] in PREFERENCE else -1)
    chosen = {
        session_of.get(row["participant_id"]) or session_of.get(erased_id(row["participant_id"])): row["id"]
        for row in ranked
    }
    holder = {remote_id: session for session, remote_id in chosen.items()}
    now = {row["id"]: (holder.get(row["id"]), row["status"]) for row in rows}
    stored = {
        remote_id: (session, status)
        for remote_id, session, status in listing.submissions.values_list("remote_id", "session", "status")
    }
    if not (changed := [remote_id for remote_id in now if now[remote_id] != stored.get(remote_id)]):
        return
    with pool.locked(listing.study):
        listing.submissions.filter(remote_id__in=changed).delete()
        listing.submissions.filter(session__in=[now[remote_id][0] for remote_id in changed]).update(session=None)
        Submission.objects.bulk_create(
            Submission(listing=listing, remote_id=remote_id, session_id=now[remote_id][0], status=now[remote_id][1])
            for remote_id in changed
        )


def _note_approvals(listing: Listing) -> None:
    """An entry is paid only once Prolific reports its submission as approved."""
    study = listing.study
    rewards = Entry.objects.filter(session__study=study, kind=Entry.Kind.REWARD)
    with pool.locked(study):
        # One that was to be made up by a bonus no longer is, unless that has been confirmed.
        open_ones = Q(route=Route.APPROVAL) | Q(state=Entry.State.DUE)
        approved = rewards.filter(open_ones, session__submission__status=APPROVED).exclude(state=Entry.State.PAID)
        approved.update(state=Entry.State.PAID, route=Route.APPROVAL, note="")
        pending = rewards.filter(route=Route.APPROVAL, state=Entry.State.PENDING)
        for status in FINAL:
            note = f"Prolific has it as {status.lower()}."
            pending.filter(session__submission__status=status).update(state=Entry.State.REFUSED, note=note)
        queued = study.payouts.filter(route=Route.APPROVAL, state=Payout.State.QUEUED)
        queued.exclude(pk__in=pending.values("payout")).update(state=Payout.State.DONE)

        elsewhere = listing.submissions.filter(status=APPROVED, session__isnull=False)
        fields = {
            "kind": Entry.Kind.REWARD,
            "route": Route.APPROVAL,
            "state": Entry.State.PAID,
            "amount": reward_of(study),
        }
        if added := Entry.objects.bulk_create(
            Entry(session_id=session, note="Approved on Prolific.", **fields)
            for session in elsewhere.exclude(session__in=rewards.values("session")).values_list("session", flat=True)
        ):
            total = money(study, len(added) * reward_of(study))
            log(study.project_id, "Prolific", Kind.PAID, f"Reported {len(added):,} approvals of {total} in {study}.")


def _ask_for_approvals(listing: Listing, client: Client) -> bool:
    """Prolific refuses one whose person is not back there yet, so those wait for a later check."""
    ready = Entry.objects.filter(
        Q(sent_at__isnull=True) | Q(sent_at__lt=timezone.now() - ASK_AGAIN_AFTER),
        session__study=listing.study,
        route=Route.APPROVAL,
        state=Entry.State.PENDING,
        payout__state=Payout.State.QUEUED,
        session__submission__status=AWAITING,
    )
    if some := dict(ready.values_list("pk", "session__submission__remote_id")[:APPROVALS_PER_CALL]):
        client.approve(list(some.values()))
        Entry.objects.filter(pk__in=some).update(sent_at=timezone.now())
    return bool(some)
