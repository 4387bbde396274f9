"""A study's page for recruiting: links and codes for any recruiter, and Prolific's API."""

import math
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.db.models import Count
from django.http import Http404, HttpResponse, QueryDict

from experiments.datasets.errors import InputError
from experiments.payments.ledger import committed, money
from experiments.payments.models import Listing
from experiments.payments.prolific import listings
from experiments.projects.models import Role
from experiments.studies.design import EXITS, Exit
from experiments.studies.estimate import LEAST_HOURLY, cost_of, minutes_of
from experiments.studies.models import Session, Study
from experiments.studies.recruiters import RECRUITERS
from experiments.studies.recruiters.exits import own_url, set_recruiter
from experiments.studies.standing import standing_of
from fechner.dashboard.pages import Form
from fechner.dashboard.panels import Payments
from fechner.dashboard.studies import StudyTab

MAX_PLACES = 100_000
TAKE_A_PLACE = ("RESERVED", "ACTIVE", "AWAITING REVIEW", "APPROVED", "PARTIALLY APPROVED")


def money_field(**options: Any) -> forms.DecimalField:
    return forms.DecimalField(min_value=0, max_digits=10, decimal_places=2, **options)


class ExitsForm(Form):
    recruiter = forms.ChoiceField(choices=[("", "Choose one"), *((name, r.title) for name, r in RECRUITERS.items())])
    workspace = forms.RegexField(
        r"^[\w-]*$",
        max_length=100,
        required=False,
        label="Workspace ID, for a signed URL",
        help_text="Only if your workspace has Prolific's secure study URL. Then nobody gets in without its signature.",
        widget=forms.TextInput({"data-kinds": "prolific"}),
    )

    def __init__(self, study: Study, data: QueryDict | None = None) -> None:
        super().__init__(data, initial={"recruiter": study.recruiter, "workspace": study.signed_workspace})
        for exit in EXITS:
            label = Session.Status(exit).label
            self.fields[f"code_{exit}"] = forms.CharField(
                max_length=100, label=f"Code for {label}", initial=study.codes[exit]
            )
            self.fields[f"url_{exit}"] = forms.RegexField(
                r"^https?://\S+$",
                max_length=2000,
                required=False,
                label=f"Address for {label}",
                initial=own_url(study, exit),
            )
            for part in ("code", "url"):
                self.fields[f"{part}_{exit}"].widget.attrs["aria-label"] = self.fields[f"{part}_{exit}"].label

    @property
    def rows(self) -> list[tuple[str, forms.BoundField, forms.BoundField]]:
        return [(Session.Status(exit).label, self[f"code_{exit}"], self[f"url_{exit}"]) for exit in EXITS]


class AdvertForm(Form):
    title = forms.CharField(max_length=200)
    minutes = forms.IntegerField(min_value=1, max_value=600, label="Minutes it takes")
    places = forms.IntegerField(min_value=1, max_value=MAX_PLACES, help_text="Start with a pilot, and top up later.")
    budget = money_field(help_text="For places and bonuses, with fees. Fechner spends no more.")
    prolific_project = forms.CharField(
        required=False, label="Prolific project ID", help_text="Empty: the account's first."
    )
    description = forms.CharField(max_length=10_000, widget=forms.Textarea({"rows": 3}))


class PlacesForm(Form):
    more = forms.IntegerField(min_value=1, max_value=MAX_PLACES, label="More places")


class Confirmed(Form):
    places = forms.IntegerField(min_value=1, max_value=10 * MAX_PLACES)
    cost = money_field()


class BudgetForm(Form):
    budget = money_field()


class LimitForm(Form):
    limit = forms.IntegerField(min_value=1, max_value=MAX_PLACES, required=False, label="Most people at once")


class Recruit(StudyTab):
    template = "study-recruit"
    readers = Role.MEMBER

    def _listing(self) -> Listing:
        if not (listing := Listing.objects.filter(study=self.record).first()):
            raise Http404
        return listing

    def context(self) -> dict[str, Any]:
        study, version = self.record, Payments(self.record.pk).read()["version"]
        recruiter, needed = RECRUITERS.get(study.recruiter), standing_of(study).people_needed
        context = {
            "recruiter": recruiter,
            "link": recruiter.link(study.link, study.task.id_parameters) if recruiter else study.link,
            "exits": ExitsForm(study),
            "limit": LimitForm(initial={"limit": study.max_active_sessions}),
            "needed": needed,
            "reward": (reward := listings.reward_of(study)),
            "version": version,
        }
        if not (listing := Listing.objects.filter(study=study).first()):
            budget = math.ceil(cost_of(needed, float(reward)))
            words = {"title": study.task.words["title"], "description": study.task.words["instructions"]}
            usual = words | {"minutes": math.ceil(minutes_of(study.task)), "places": needed or 1, "budget": budget}
            return context | {"advert": AdvertForm(initial=usual)}
        statuses = dict(listing.submissions.values_list("status").annotate(Count("pk")).order_by("status"))
        still_open = max(0, listing.places - sum(statuses.get(status, 0) for status in TAKE_A_PLACE))
        return context | {
            "listing": listing,
            "committed": committed(listing),
            "statuses": statuses,
            "still_open": still_open,
            "places": PlacesForm(initial={"more": max(0, needed - still_open) or None}),
            "budget": BudgetForm(initial={"budget": listing.budget}),
        }

    def do_exits(self) -> HttpResponse | None:
        if Listing.objects.filter(study=self.record).exists():
            raise InputError("Prolific has this study's codes now, so they cannot change here.")
        if not (form := ExitsForm(self.record, self.request.POST)).is_valid():
            return self.show(exits=form)
        given = form.cleaned_data
        exits = {exit: Exit(code=given[f"code_{exit}"], url=given[f"url_{exit}"] or None) for exit in EXITS}
        set_recruiter(self.record, given["recruiter"], exits, given["workspace"], self.user)
        back_to = urlsplit(exits["complete"].url or RECRUITERS[given["recruiter"]].usual_url).hostname
        self.tell(f"Saved. Whoever completes gets their code, and is sent {f'to {back_to}' if back_to else 'nowhere'}.")
        return None

    def do_limit(self) -> None:
        Study.objects.filter(pk=self.record.pk).update(
            max_active_sessions=LimitForm(self.request.POST).valid_data()["limit"]
        )

    def do_create(self) -> HttpResponse | None:
        if (form := AdvertForm(self.request.POST)).is_valid():
            try:
                listings.create(self.record, listings.Advert(**form.cleaned_data), self.user)
            except InputError as error:
                form.add_error(None, str(error))
        return self.show(advert=form) if form.errors else None

    def do_budget(self) -> None:
        listings.set_budget(self._listing(), BudgetForm(self.request.POST).valid_data()["budget"], self.user)

    def do_review(self) -> HttpResponse:
        study, listing = self.record, self._listing()
        more = PlacesForm(self.request.POST).valid_data()["more"] if listing.is_published else 0
        places, cost = listings.quote(listing, more and listing.places + more)
        hourly = 60 * listings.reward_of(study) / Decimal(minutes_of(study.task))
        is_low = hourly < LEAST_HOURLY.get(self.project.currency, 0)
        facts = {
            "New places": f"{places - listing.costed_places:,}",
            "Reward for each": f"{money(study, listings.reward_of(study))}, or about {money(study, hourly)} an hour",
            "Cost, with fees": money(study, cost),
            "Budget left after": money(study, listing.budget - committed(listing) - cost),
        }
        verb = "Add places" if listing.is_published else "Publish"
        note = "This spends money from your Prolific account." + " The pay is below Prolific's minimum." * is_low
        hidden = {"do": "open", "places": places, "cost": cost}
        return self.confirm(f"{verb} on Prolific?", f"{verb} for {money(study, cost)}", facts, hidden, note)

    def do_open(self) -> None:
        given = Confirmed(self.request.POST).valid_data()
        listings.open_places(self._listing(), given["places"], given["cost"], self.user)
        self.tell("Prolific has opened the places.")
