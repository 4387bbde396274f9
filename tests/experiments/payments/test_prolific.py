"""Recruiting and paying through the API, against a local fake."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.db import connection
from django.utils import timezone

from experiments.datasets.errors import InputError
from experiments.payments import ledger
from experiments.payments.dues import dues_of
from experiments.payments.models import Entry, Listing, Route
from experiments.payments.prolific import listings
from experiments.payments.prolific.bonuses import evidence_on, send_bonuses
from experiments.payments.prolific.client import Client
from experiments.payments.prolific.reconciling import reconcile_due
from experiments.projects.models import Project, default_project
from experiments.studies import endings
from experiments.studies.models import Session, Study
from experiments.studies.recruiters import prolific as signed_url
from tests.support.prolific import TOKEN, WORKSPACE
from tests.support.remote import DEVICE
from tests.support.studies import Person, make_study

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def listing(prolific):
    listings.set_token(default_project(), TOKEN, "test")
    advert = listings.Advert("Letters", "Look <closely>.", minutes=5, places=3, budget=Decimal(20))
    return listings.create(make_study(reward=1.5), advert, "test")


@pytest.fixture
def study(listing):
    listings.open_places(listing, *listings.quote(listing), "test")
    return Study.objects.get()


def check():
    Listing.objects.update(next_check_at=timezone.now())
    reconcile_due()
    return Listing.objects.get()


def finisher(prolific, study, name, status="AWAITING REVIEW"):
    Person(study, name).consent().finish()
    return prolific.start(name, status)


def confirm(study, route):
    dues = dues_of(study, route)
    return ledger.confirm(study, route, dues.digest, Client.of(study.project).cost_of(dues.amount, 1), "test")


def states(**lookup):
    return dict(Entry.objects.filter(**lookup).values_list("session__participant", "state"))


def test_a_token_is_checked_and_never_stored_in_the_clear(prolific):
    with pytest.raises(InputError, match="Invalid token"):
        listings.set_token(default_project(), "wrong", "test")
    listings.set_token(default_project(), TOKEN, "test")
    assert TOKEN not in str(list(Project.objects.values())) and Project.objects.get().prolific_token


def test_a_draft_costs_nothing_and_has_a_code_for_each_exit(prolific, listing):
    remote, study = prolific.study, listing.study
    assert (prolific.spent, remote["reward"], remote["description"]) == (0, 150, "<p>Look &lt;closely&gt;.</p>")
    actions = {code["code"]: code["actions"][0]["action"] for code in remote["completion_codes"]}
    assert (
        actions.pop(study.codes["complete"]) == "MANUALLY_REVIEW" and list(actions.values()) == ["REQUEST_RETURN"] * 7
    )


def test_places_open_only_at_the_cost_shown_and_within_the_budget(prolific, listing):
    assert listings.quote(listing) == (3, 6)
    prolific.study["total_available_places"] = 4  # on Prolific's site
    with pytest.raises(InputError, match="cost has changed"):
        listings.open_places(listing, 3, Decimal(6), "test")
    assert prolific.spent == 0
    listings.open_places(listing, 4, Decimal(8), "test")
    with pytest.raises(InputError, match="already"):
        listings.open_places(Listing.objects.get(), 4, Decimal(8), "test")
    with pytest.raises(InputError, match=r"costs 14.00 GBP, but only 12.00 GBP"):
        listings.quote(Listing.objects.get(), 11)

    prolific.fail(f"studies/{listing.remote_id}/", None, 429, "dropped")
    listings.open_places(Listing.objects.get(), 10, Decimal(12), "test")
    assert (prolific.spent, ledger.committed(check())) == (2000, 20)


@pytest.mark.parametrize(("way", "spent"), [("late", 6), (502, 6), (500, 0), (400, 0)])
def test_publishing_is_not_repeated_and_its_outcome_is_found_out(prolific, listing, way, spent):
    prolific.fail("transition/", way)
    with pytest.raises(InputError):
        listings.open_places(listing, 3, Decimal(6), "test")
    assert prolific.count("transition/") == 1 and ledger.committed(check()) == spent == prolific.spent / 100


def test_pausing_reaches_prolific_and_so_does_a_met_quota(prolific, study):
    for paused, status in ((True, "PAUSED"), (False, "ACTIVE")):
        listings.set_paused(study, paused=paused, by="test")
        assert prolific.study["status"] == status == check().status
    study.pooltrial_set.update(holder=Person(study).consent().finish())
    assert check().status == "PAUSED" and prolific.study["total_available_places"] == 3


def test_failure_27_approved_only_on_confirmation_early_ones_wait_and_refusals_are_listed(prolific, study):
    statuses = {"back": "AWAITING REVIEW", "early": "ACTIVE", "slow": "ACTIVE"}
    submissions = {name: finisher(prolific, study, name, status) for name, status in statuses.items()}
    prolific.start("stranger", "AWAITING REVIEW")
    prolific.fail("submissions/", 429, "late", 500)
    assert check().submissions.count() == 4 and prolific.count("bulk-approve/") == 0

    prolific.approves_at_once = False
    (payout,) = confirm(study, Route.APPROVAL)
    check(), check()
    assert prolific.count("bulk-approve/") == 1 and set(states().values()) == {"pending"}

    prolific.approves_at_once = True
    Entry.objects.update(sent_at=timezone.now() - timedelta(minutes=2))
    submissions["early"]["status"], submissions["slow"]["status"] = "AWAITING REVIEW", "TIMED-OUT"
    check(), check()
    assert (
        states() == {"back": "paid", "early": "paid", "slow": "refused"} and study.payouts.get(state="done") == payout
    )
    assert [one["status"] for one in prolific.submissions.values()][-1] == "AWAITING REVIEW"

    ledger.owe_refused_as_bonuses(study, "test")
    confirm(study, Route.BONUS), check()
    assert prolific.bonuses == {submissions["slow"]["id"]: [150]} and set(states().values()) == {"paid"}


def test_failure_29_a_bonus_goes_to_the_person_even_after_erasure_or_a_second_try(prolific, study):
    prolific.start("twice", "RETURNED")
    submissions = [finisher(prolific, study, name) for name in ("twice", "erased")]
    endings.withdraw(study.sessions.get(participant="erased"))
    ledger.add_bonus(study, study.sessions.all(), Decimal("0.30"), "thanks", "test")
    check(), confirm(study, Route.BONUS), check(), check()
    assert prolific.bonuses == {submission["id"]: [30] for submission in submissions}
    assert not dues_of(study, Route.BONUS).payable


def test_an_approval_on_prolifics_site_is_not_paid_again(prolific, study):
    finisher(prolific, study, "ann", "APPROVED")
    (quitter := Person(study, "bo").consent()).send(quitter.answers()[:3])
    endings.leave(quitter.session, Session.Status.QUIT)
    prolific.start("bo", "APPROVED")
    check()
    assert states() == {"ann": "paid", "bo": "paid"} and not any(dues_of(study, route).payable for route in Route)


@pytest.fixture
def bonus(prolific, study):
    """One of 1.50, confirmed and waiting for a worker."""
    submission = finisher(prolific, study, "ann")
    ledger.add_bonus(study, study.sessions.all(), Decimal("1.50"), "thanks", "test")
    check()
    return confirm(study, Route.BONUS)[0], prolific.bonuses[submission["id"]]


@pytest.mark.parametrize(("way", "paid"), [("late", [150]), ("dropped", [150]), (502, [150]), (500, [])])
def test_a_bonus_whose_outcome_is_unknown_waits_for_a_person(prolific, study, bonus, way, paid):
    payout, received = bonus
    prolific.fail("pay/", way)
    check(), check()
    assert (study.payouts.get().state, prolific.count("pay/"), received) == ("unknown", 1, paid)
    assert not dues_of(study, Route.BONUS).payable and ledger.committed(check()) == 8

    (evidence,) = evidence_on(payout)
    ledger.settle_by_hand(payout, is_paid=evidence.on_prolific == evidence.amount, by="test")
    if dues_of(study, Route.BONUS).payable:
        confirm(study, Route.BONUS)
    check()
    assert received == [150] and states() == {"ann": "paid"}


def test_a_refused_bonus_is_due_again_and_needs_a_new_confirmation(prolific, study, bonus):
    prolific.fail("bonus-payments/", *[429] * 4)
    prolific.fail("pay/", 429)
    assert "refused" in check().error and study.payouts.get().state == "queued"
    check(), check()
    assert (study.payouts.get().state, bonus[1], states()) == ("void", [], {"ann": "due"})
    assert ledger.committed(check()) == 6


def test_a_worker_that_dies_while_paying_leaves_an_unknown_outcome(prolific, study, bonus, monkeypatch):
    real = Client.pay_bonuses
    monkeypatch.setattr(Client, "pay_bonuses", lambda *given: real(*given) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        check()
    check()
    study.payouts.update(sent_at=timezone.now() - timedelta(minutes=3))
    check()
    assert (study.payouts.get().state, bonus[1]) == ("unknown", [150])


def test_workers_that_race_pay_once(study, bonus):
    def work(_):
        send_bonuses(Listing.objects.get(), Client.of(study.project))
        connection.close()

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(work, range(4)))
    assert bonus[1] == [150]


def test_a_bonus_is_not_paid_at_another_cost_or_beyond_the_budget(prolific, study, bonus):
    study.payouts.update(cost=1)
    check()
    assert "nobody confirmed" in study.payouts.get().note and not prolific.count("pay/")
    listings.set_budget(Listing.objects.get(), Decimal("7.99"), "test")
    with pytest.raises(InputError, match="of the budget is left"):
        confirm(study, Route.BONUS)


def test_bonuses_go_in_batches(prolific, study, monkeypatch):
    monkeypatch.setattr(ledger, "PEOPLE_PER_BONUS_CALL", 2)
    for number in range(5):
        finisher(prolific, study, f"p{number}")
    ledger.add_bonus(study, study.sessions.all(), Decimal("0.11"), "thanks", "test")
    check(), confirm(study, Route.BONUS), check()
    assert list(prolific.bonuses.values()) == [[11]] * 5 and prolific.count("pay/") == 3


def test_a_signed_study_admits_only_whom_prolific_sent(prolific, site, monkeypatch):
    monkeypatch.setattr(signed_url, "keys", signed_url._Keys())
    monkeypatch.setattr(signed_url, "ASK_AT_MOST_EVERY_S", 0)
    study = make_study()
    Study.objects.update(signed_workspace=WORKSPACE)

    def enter(participant="ann", **arrival):
        body = {"study": study.slug, "participant": participant, "device": DEVICE} | arrival
        return httpx.post(f"{site}/api/participant/enter", json=body, trust_env=False)

    def token(link=f"{study.link}?PROLIFIC_PID=ann", **changes):
        return dict(parse_qsl(urlsplit(prolific.link_for("ann", link, **changes)).query))["prolific_token"]

    prolific.fail("jwks.json", 500)
    assert enter(prolific_token=token()).status_code == 503  # the page tries again
    forged = [
        *(None, "nonsense", token(exp=1), token(iss="other"), token(key=rsa.generate_private_key(65537, 2048))),
        token(link=f"{make_study().link}?PROLIFIC_PID=ann"),
        token(prolific={"PROLIFIC_PID": "ann", "workspace_id": "another"}),
    ]
    assert {enter(prolific_token=given).status_code for given in forged} == {403}
    assert enter("bo", prolific_token=token()).status_code == 403 and not Session.objects.exists()

    admission = enter(prolific_token=token()).json()["admission"]
    assert "token" in enter(admission=admission, prolific_token=token(exp=1), consent=study.task.consent_version).json()
    assert enter().status_code == enter("bo", admission=admission).status_code == 403
