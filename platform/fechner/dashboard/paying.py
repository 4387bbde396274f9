"""A study's page for paying: what is due, the confirmation, and the ledger."""

from decimal import Decimal
from functools import partial
from typing import Any

from django import forms
from django.db.models import Count, Q, Sum
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone

from experiments.datasets.errors import InputError
from experiments.payments import ledger
from experiments.payments.dues import dues_of
from experiments.payments.ledger import money
from experiments.payments.models import Entry, Listing, Payout, Route, Submission
from experiments.payments.prolific.bonuses import evidence_on
from experiments.payments.prolific.client import Client
from experiments.payments.prolific.listings import reward_of
from experiments.payments.prolific.reconciling import AWAITING
from experiments.projects.log import Kind, log
from experiments.projects.models import Role
from experiments.studies.models import Session
from fechner.dashboard.downloads import download
from fechner.dashboard.pages import Form, RecordPage, number
from fechner.dashboard.panels import Payments
from fechner.dashboard.recruiting import money_field
from fechner.dashboard.studies import StudyTab
from training.runs import workers

LISTED = 20


class BonusForm(Form):
    amount = money_field(label="Bonus")
    reason = forms.CharField(max_length=200)


class RouteForm(Form):
    route = forms.TypedChoiceField(choices=Route.choices, coerce=Route)


class Confirmed(RouteForm):
    digest = forms.CharField()
    cost = money_field()


class Pay(StudyTab):
    template = "study-pay"
    readers = Role.MEMBER

    def context(self) -> dict[str, Any]:
        ledger.take_erased_off_lists(self.record)
        study, version = self.record, Payments(self.record.pk).read()["version"]
        entries, listing = Entry.objects.filter(session__study=study), Listing.objects.filter(study=study).first()
        approvals, bonuses = (dues_of(study, route) for route in Route)
        unreachable = [*approvals.unreachable, *bonuses.unreachable]
        payouts = study.payouts.annotate(waiting=Count("entries", filter=Q(entries__state=Entry.State.PENDING)))
        strays = Submission.objects.filter(listing=study.pk, status=AWAITING).exclude(session__exit="complete")
        return {
            "version": version,
            "listing": listing,
            "reward": reward_of(study),
            "no_worker": listing and not workers.exporting().exists(),
            "dues": [("Rewards", approvals), ("Part pay and bonuses", bonuses)],
            "has_due_bonuses": any(due.kind == Entry.Kind.BONUS for due in (*bonuses.payable, *bonuses.unreachable)),
            "unreachable": unreachable[:LISTED],
            "unreachable_count": len(unreachable),
            "totals": dict(entries.values_list("state").annotate(Sum("amount"))),
            "refused": entries.filter(state=Entry.State.REFUSED).select_related("session").order_by("pk")[:200],
            "strays": strays.order_by("pk")[:LISTED],
            "rows": self.paged(payouts.order_by("-pk"), LISTED),
            "open_questions": study.payouts.filter(state=Payout.State.UNKNOWN).order_by("pk"),
            "bonus_form": BonusForm(),
        }

    def do_review(self) -> HttpResponse:
        study, route = self.record, RouteForm(self.request.POST).valid_data()["route"]
        dues, listing, cost = dues_of(study, route), Listing.objects.filter(study=study).first(), Decimal(0)
        if not dues.payable or study.simulated:
            raise InputError("Nobody is due to be paid.")
        facts = {"People": f"{dues.people:,}", "They get": money(study, dues.amount)}
        question, button = "Make a list to pay by hand?", f"Make a list of {money(study, dues.amount)}"
        note = "Fechner pays nobody here. Later lists leave these people out, unless you record this as not paid."
        if listing and route == Route.APPROVAL:
            question, button = "Approve on Prolific?", f"Approve, and pay {money(study, dues.amount)}"
            note = "Their places were paid for when they were published. An approval cannot be taken back."
        elif listing:
            ledger.require_budget(listing, cost := Client.of(self.project).cost_of(dues.amount, 1))
            facts["Cost, with fees"] = money(study, cost)
            question, button = "Pay bonuses on Prolific?", f"Pay {money(study, cost)}"
            note = "This spends money from your Prolific account, and cannot be taken back."
        return self.confirm(
            question, button, facts, {"do": "pay", "route": route, "digest": dues.digest, "cost": cost}, note
        )

    def do_pay(self) -> None:
        ledger.confirm(self.record, **Confirmed(self.request.POST).valid_data(), by=self.user)

    def do_bonus(self) -> None:
        completed = self.record.sessions.filter(exit=Session.Status.COMPLETE)
        count = ledger.add_bonus(self.record, completed, **BonusForm(self.request.POST).valid_data(), by=self.user)
        self.tell(f"The bonus is due to {count:,} now. Nothing has been paid yet.")

    def do_drop_bonuses(self) -> None:
        ledger.drop_due_bonuses(self.record, self.user)

    def do_make_up(self) -> None:
        ledger.owe_refused_as_bonuses(self.record, self.user)

    def do_check(self) -> None:
        Listing.objects.filter(study=self.record).update(next_check_at=timezone.now())
        self.tell("A worker is asking Prolific.")

    def _payout(self) -> Payout:
        return get_object_or_404(self.record.payouts, pk=number(self.posted("payout")))

    def do_paid(self) -> None:
        ledger.settle_by_hand(self._payout(), is_paid=True, by=self.user)

    def do_unpaid(self) -> None:
        ledger.settle_by_hand(self._payout(), is_paid=False, by=self.user)

    def do_investigate(self) -> HttpResponse:
        if (payout := self._payout()).state != Payout.State.UNKNOWN:
            raise InputError(f"{payout} has been settled already.")
        return self.show("payout-unknown", payout=payout, evidence=evidence_on(payout))


class PayoutList(RecordPage):
    records = StudyTab.records
    readers = Role.MEMBER

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        # Only while it waits to be paid: a list of people who have their money could only be paid twice.
        if not (payout := self.record.payouts.filter(pk=address["payout"], state=Payout.State.LISTED).first()):
            raise Http404
        log(
            self.record.project_id,
            self.user,
            Kind.EXPORTED,
            f"Downloaded {payout} of {self.record}, with recruiter IDs.",
        )
        ending = "txt" if self.record.recruiter == "prolific" else "csv"
        return download(f"{self.record} {payout.route} list {payout.pk}.{ending}", partial(ledger.write_list, payout))
