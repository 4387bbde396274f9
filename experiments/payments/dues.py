"""Who is owed what, and has not yet been put into a payout."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from experiments.datasets.sections import fingerprint
from experiments.payments.models import Entry, Listing, Route, Submission
from experiments.studies.endings import with_last_activity
from experiments.studies.models import Payment, Session, Study

# Until then they may come back and finish, and would be paid twice.
GONE_AFTER = timedelta(hours=24)
# An ID comes from a participant's own link. With a comma in it, it could name its own bonus.
LISTABLE_ID = re.compile(r"[A-Za-z0-9]+")


class Due(NamedTuple):
    session: int
    participant: str
    kind: str
    amount: Decimal
    entry: int | None = None
    """If the ledger has it already."""


@dataclass(frozen=True)
class Dues:
    route: Route
    payable: list[Due]
    unreachable: list[Due]
    """Of people whom the recruiter does not know, or whose ID has been erased."""

    @property
    def amount(self) -> Decimal:
        return sum((due.amount for due in self.payable), Decimal(0))

    @property
    def people(self) -> int:
        return len({due.session for due in self.payable})

    @property
    def digest(self) -> str:
        """A confirmation holds only for exactly what it showed."""
        return fingerprint(self.route, [(due.session, due.kind, str(due.amount), due.entry) for due in self.payable])


def dues_of(study: Study, route: Route) -> Dues:
    """Those who completed are approved, whatever their quality. All else is paid as a bonus."""
    entries = Entry.objects.filter(session__study=study)
    rewarded, part_paid = (entries.filter(kind=kind) for kind in (Entry.Kind.REWARD, Entry.Kind.PART_PAY))
    owed = Payment.objects.filter(session__study=study).exclude(session__in=rewarded.values("session"))
    columns = ("session", "session__participant", "amount")
    if route == Route.APPROVAL:
        had = dict(part_paid.values_list("session", "amount"))
        completed = owed.filter(session__exit=Session.Status.COMPLETE).order_by("session").values_list(*columns)
        found = [
            Due(pk, who, Entry.Kind.REWARD, max(amount - had.get(pk, 0), Decimal(0))) for pk, who, amount in completed
        ]
    else:
        dropped_out = with_last_activity(study.sessions.filter(status=Session.Status.DROPPED_OUT))
        gone = dropped_out.filter(last_activity__lt=timezone.now() - GONE_AFTER)  # type: ignore[misc]
        left = ~Q(session__exit__in=["", Session.Status.COMPLETE]) | Q(session__in=gone.values("pk"))
        unfinished = owed.filter(left, amount__gt=0).exclude(session__in=part_paid.values("session"))
        found = [
            Due(pk, who, Entry.Kind.PART_PAY, amount)
            for pk, who, amount in unfinished.order_by("session").values_list(*columns)
        ]
        written = entries.filter(state=Entry.State.DUE).order_by("pk")
        found += map(Due._make, written.values_list("session", "session__participant", "kind", "amount", "pk"))

    if Listing.objects.filter(study=study).exists():
        known = set(Submission.objects.filter(listing=study.pk).values_list("session", flat=True))
    elif study.recruiter == "prolific":
        known = {due.session for due in found if LISTABLE_ID.fullmatch(due.participant)}
    else:
        known = {due.session for due in found if not due.participant.startswith("erased-")}
    return Dues(route, [d for d in found if d.session in known], [d for d in found if d.session not in known])
