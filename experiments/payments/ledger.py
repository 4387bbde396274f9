"""Moving dues into payouts, and settling those. Each step holds the study's lock, so none can happen twice."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import ROUND_UP, Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from experiments.datasets.errors import InputError
from experiments.datasets.tables import write_table
from experiments.payments.dues import LISTABLE_ID, Due, dues_of
from experiments.payments.models import Entry, Listing, Payout, Route
from experiments.projects.log import Kind, log
from experiments.studies import pool
from experiments.studies.models import Session, Study

CENT = Decimal("0.01")
MAX_BONUS = Decimal(1000)
# The most that Prolific advises for one call.
PEOPLE_PER_BONUS_CALL = 200
State = Payout.State
DUE_AS_BONUS = {"state": Entry.State.DUE, "route": Route.BONUS, "payout": None}


def money(study: Study, amount: Decimal) -> str:
    return f"{amount:,.2f} {study.project.currency}"


def committed(listing: Listing) -> Decimal:
    """Of the budget. A bonus whose outcome is unknown counts."""
    bonuses = Payout.objects.filter(study=listing.pk).exclude(state=State.VOID).aggregate(sum=Sum("cost"))["sum"]
    return listing.cost + (bonuses or 0)


def require_budget(listing: Listing, cost: Decimal) -> None:
    if cost > (left := listing.budget - committed(listing)):
        study = listing.study
        raise InputError(f"That costs {money(study, cost)}, but only {money(study, left)} of the budget is left.")


def add_bonus(study: Study, sessions: QuerySet[Session], amount: Decimal, reason: str, by: Any) -> int:
    """It becomes due, and is not yet paid. Nobody gets two for one reason, so a repeated click is harmless."""
    if not CENT <= amount <= MAX_BONUS:
        raise InputError(f"A bonus lies between {CENT} and {MAX_BONUS:,}.")
    with pool.locked(study):
        have_it = Entry.objects.filter(session__study=study, kind=Entry.Kind.BONUS, note=reason).values("session")
        chosen = sessions.filter(study=study, preview=False).exclude(pk__in=have_it).values_list("pk", flat=True)
        fields = {"kind": Entry.Kind.BONUS, "route": Route.BONUS, "state": Entry.State.DUE, "note": reason}
        added = Entry.objects.bulk_create(Entry(session_id=pk, amount=amount, **fields) for pk in chosen)
        if not added:
            raise InputError("Nobody is left who lacks a bonus with that reason.")
        log(study.project_id, by, Kind.PAID, f"Added a bonus of {money(study, amount)} for {len(added):,} in {study}.")
    return len(added)


def drop_due_bonuses(study: Study, by: Any) -> None:
    with pool.locked(study):
        count, _ = Entry.objects.filter(session__study=study, kind=Entry.Kind.BONUS, state=Entry.State.DUE).delete()
        log(study.project_id, by, Kind.PAID, f"Took back {count:,} unpaid bonuses in {study}.")


def confirm(study: Study, route: Route, digest: str, cost: Decimal, by: Any) -> list[Payout]:
    """With a listing, a worker sends them. Otherwise they make a list. `cost` is that of bonuses, with fees."""
    with pool.locked(study):
        dues = dues_of(study, route)
        if not dues.payable or dues.digest != digest:
            raise InputError("What is due has changed since that was shown, so nothing was paid. Review it again.")
        listing = Listing.objects.filter(study=study).first()
        is_charged = bool(listing) and route == Route.BONUS
        if listing and is_charged:
            require_budget(listing, cost)
        by_person: dict[int, list[Due]] = defaultdict(list)
        for due in dues.payable:
            by_person[due.session].append(due)
        people, payouts = iter(by_person.values()), []
        while some := list(islice(people, PEOPLE_PER_BONUS_CALL if is_charged else None)):
            payout = _pay_out(
                study, route, [due for of in some for due in of], State.QUEUED if listing else State.LISTED, by
            )
            if is_charged:
                payout.cost = (cost * payout.amount / dues.amount).quantize(CENT, ROUND_UP)
                payout.save(update_fields=["cost"])
            payouts.append(payout)
        Listing.objects.filter(study=study).update(next_check_at=timezone.now())
        kinds = "approvals" if route == Route.APPROVAL else "bonuses"
        what = f"{kinds} of {money(study, dues.amount)} for {dues.people:,} in {study}"
        log(study.project_id, by, Kind.PAID, f"Confirmed {what}." if listing else f"Made a list of {what}.")
    return payouts


def _pay_out(study: Study, route: Route, dues: Sequence[Due], state: Payout.State, by: Any) -> Payout:
    amount, people = sum(due.amount for due in dues), len({due.session for due in dues})
    payout = study.payouts.create(route=route, state=state, amount=amount, people=people, confirmed_by=str(by))
    fields = {"payout": payout, "route": route, "state": Entry.State.PENDING}
    Entry.objects.filter(pk__in=[due.entry for due in dues if due.entry]).update(**fields)
    Entry.objects.bulk_create(
        Entry(session_id=d.session, kind=d.kind, amount=d.amount, **fields) for d in dues if not d.entry
    )
    return payout


def settle(payout: Payout, was: Sequence[Payout.State], *, is_paid: bool, note: str) -> bool:
    """If it was not paid, its entries are due again. False if somebody else has settled it."""
    with pool.locked(payout.study):
        if not Payout.objects.filter(pk=payout.pk, state__in=was).update(
            state=State.DONE if is_paid else State.VOID, note=note
        ):
            return False
        if is_paid:
            payout.entries.update(state=Entry.State.PAID)
        else:
            # Those that follow from how a session ended are worked out afresh, in case that has changed.
            payout.entries.filter(kind=Entry.Kind.PART_PAY).exclude(session__in=_paid_the_rest(payout.study)).delete()
            payout.entries.filter(route=Route.APPROVAL).delete()
            payout.entries.update(state=Entry.State.DUE, payout=None)
        return True


def _paid_the_rest(study: Study) -> QuerySet[Entry, Any]:
    """Sessions whose reward was fixed with any part pay taken off, so that this stays owed."""
    rewards = Entry.objects.filter(session__study=study, kind=Entry.Kind.REWARD)
    if study.recruiter == "prolific":  # an approval there pays the whole reward
        rewards = rewards.filter(Q(route=Route.BONUS) | Q(state=Entry.State.REFUSED))
    return rewards.values("session")


def settle_by_hand(payout: Payout, *, is_paid: bool, by: Any) -> None:
    take_erased_off_lists(payout.study)
    _settle_and_log(Payout.objects.get(pk=payout.pk), is_paid=is_paid, by=by)


def _settle_and_log(payout: Payout, *, is_paid: bool, by: Any) -> None:
    outcome, study = "paid" if is_paid else "not paid", payout.study
    if not settle(payout, [State.LISTED, State.UNKNOWN], is_paid=is_paid, note=f"{by} recorded it as {outcome}."):
        raise InputError(f"{payout} has been settled already.")
    log(study.project_id, by, Kind.PAID, f"Recorded {payout} of {money(study, payout.amount)} in {study} as {outcome}.")


def record_paid_elsewhere(session: Session, by: Any) -> None:
    study = session.study
    take_erased_off_lists(study)
    with pool.locked(study):
        if pending := session.entries.filter(state=Entry.State.PENDING).first():
            raise InputError(f"This person is in {pending.payout}, and would be paid twice. Settle that first.")
        session.entries.filter(state=Entry.State.REFUSED).update(**DUE_AS_BONUS)
        owed = {
            dues.route: theirs
            for dues in (dues_of(study, route) for route in Route)
            if (theirs := [due for due in (*dues.payable, *dues.unreachable) if due.session == session.pk])
        }
        if not owed:
            raise InputError("Nothing is due to this person.")
        for route, theirs in owed.items():
            _settle_and_log(_pay_out(study, route, theirs, State.LISTED, by), is_paid=True, by=by)


def take_erased_off_lists(study: Study) -> None:
    """A list cannot name them any more, so recording it as paid must not count them."""
    erased = Entry.objects.filter(
        payout__study=study, payout__state=State.LISTED, session__status=Session.Status.WITHDRAWN
    )
    if not erased.exists():
        return
    with pool.locked(study):
        for payout in list(study.payouts.filter(pk__in=erased.values("payout"))):
            sessions = ", ".join(sorted({str(entry.session_id) for entry in erased.filter(payout=payout)}))
            erased.filter(payout=payout).update(**DUE_AS_BONUS)
            left = payout.entries.aggregate(people=Count("session", distinct=True), amount=Sum("amount", default=0))
            Payout.objects.filter(pk=payout.pk).update(**left)
            log(study.project_id, "Fechner", Kind.PAID, f"Took the erased off {payout} in {study}: session {sessions}.")


def owe_refused_as_bonuses(study: Study, by: Any) -> None:
    """For people who completed the study, but whose submission can no longer be approved."""
    with pool.locked(study):
        refused = Entry.objects.filter(session__study=study, state=Entry.State.REFUSED, amount__gt=0)
        count = refused.update(**DUE_AS_BONUS)
        log(study.project_id, by, Kind.PAID, f"Turned {count:,} refused approvals in {study} into bonuses.")


def totals_by(payout: Payout, key: str) -> list[tuple[str, Decimal]]:
    rows = payout.entries.values_list(key).annotate(total=Sum("amount")).order_by(key)
    return [(who, total.quantize(CENT)) for who, total in rows]


def write_list(payout: Payout, path: Path) -> None:
    """For Prolific, lines to paste into its bulk approval or bulk bonus. For other recruiters, a table."""
    take_erased_off_lists(payout.study)
    totals = totals_by(payout, "session__participant")
    if payout.study.recruiter != "prolific":
        write_table(path, ["participant", "amount"], totals, simulated=payout.study.simulated, encoding="utf-8-sig")
        return
    lines = [who + f",{amount}" * (payout.route == Route.BONUS) for who, amount in totals if LISTABLE_ID.fullmatch(who)]
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
