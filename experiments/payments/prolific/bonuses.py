"""Sending bonuses. One is never sent twice: if the outcome is unknown, it waits for a person."""

from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Sum
from django.utils import timezone

from experiments.payments.ledger import CENT, money, settle, totals_by
from experiments.payments.models import Entry, Listing, Payout, Route, Submission
from experiments.payments.prolific.client import Client, Refused, Unanswered

# Far longer than a call may take.
LOST_AFTER = timedelta(minutes=2)
SAMPLE = 10
State = Payout.State
SUBMISSION = "session__submission__remote_id"


def send_bonuses(listing: Listing, client: Client) -> None:
    payouts = listing.study.payouts.filter(route=Route.BONUS)
    lost = payouts.filter(state=State.PAYING, sent_at__lt=timezone.now() - LOST_AFTER)
    lost.update(state=State.UNKNOWN, note="The worker stopped while it was sending this.")
    for payout in payouts.filter(state=State.QUEUED).order_by("pk"):
        _send(payout, listing, client)


def _send(payout: Payout, listing: Listing, client: Client) -> None:
    try:
        prepared, amount, cost = client.prepare_bonuses(listing.remote_id, totals_by(payout, SUBMISSION))
    except Refused as error:
        if error.status == 429:
            raise
        settle(payout, [State.QUEUED], is_paid=False, note=str(error))
        return
    # Fees are rounded for each person.
    if amount != payout.amount or cost > payout.cost + payout.people * CENT:
        asked = f"{money(payout.study, amount)} at a cost of {money(payout.study, cost)}"
        settle(payout, [State.QUEUED], is_paid=False, note=f"Prolific would have paid {asked}, which nobody confirmed.")
        return
    # Committed before the call, so that neither another worker nor a restart can make it again.
    row = Payout.objects.filter(pk=payout.pk)
    if not row.filter(state=State.QUEUED).update(state=State.PAYING, sent_at=timezone.now(), cost=cost):
        return
    try:
        client.pay_bonuses(prepared)
    except Refused as error:
        settle(payout, [State.PAYING, State.UNKNOWN], is_paid=False, note=str(error))
    except Unanswered as error:
        row.filter(state=State.PAYING).update(state=State.UNKNOWN, note=str(error))
    else:
        settle(payout, [State.PAYING, State.UNKNOWN], is_paid=True, note="Prolific accepted it.")


class Evidence(NamedTuple):
    session: int
    amount: Decimal
    """In this payout."""
    paid_before: Decimal
    """By the ledger."""
    on_prolific: Decimal


def evidence_on(payout: Payout) -> list[Evidence]:
    """For a person to judge an unknown outcome by. A payout is paid as a whole, so its first few people tell."""
    client, found = Client.of(payout.study.project), []
    for submission, amount in totals_by(payout, SUBMISSION)[:SAMPLE]:
        session = Submission.objects.values_list("session", flat=True).get(
            listing=payout.study_id, remote_id=submission
        )
        earlier = Entry.objects.filter(session=session, route=Route.BONUS, state=Entry.State.PAID)
        paid_before = earlier.aggregate(sum=Sum("amount"))["sum"] or Decimal(0)
        found.append(Evidence(session, amount, paid_before, sum(client.bonuses_of(submission), Decimal(0))))
    return found
