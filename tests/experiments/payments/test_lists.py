"""Paying by hand, with no API token."""

from decimal import Decimal

import pytest

from experiments.datasets.errors import InputError
from experiments.payments import ledger
from experiments.payments.dues import dues_of
from experiments.payments.models import Route
from experiments.studies import endings
from experiments.studies.design import EXITS, Exit
from experiments.studies.models import Session
from experiments.studies.recruiters import RECRUITERS
from experiments.studies.recruiters.exits import set_recruiter
from tests.support.studies import Person, age, make_study

pytestmark = pytest.mark.django_db


def study_on(recruiter, **urls):
    study = make_study(reward=1.5)
    set_recruiter(study, recruiter, {exit: Exit(url=urls.get(exit)) for exit in EXITS}, "", "test")
    study.refresh_from_db()
    return study


def listed(study, route, tmp_path):
    (payout,) = ledger.confirm(study, route, dues_of(study, route).digest, Decimal(0), "test")
    ledger.write_list(payout, tmp_path / "list")
    return payout, (tmp_path / "list").read_text(encoding="utf-8-sig").splitlines()


def halfway(study, name):
    person = Person(study, name).consent()
    person.send(person.answers()[:3])
    return person


def test_failure_29_a_second_list_omits_those_who_are_on_the_first(tmp_path):
    study = study_on("prolific")
    Person(study, "ann").consent().finish()
    Person(study, "excluded").consent().finish(right=False)
    first, lines = listed(study, Route.APPROVAL, tmp_path)
    assert (lines, first.amount) == (["ann", "excluded"], 3)
    Person(study, "bo").consent().finish()
    assert listed(study, Route.APPROVAL, tmp_path)[1] == ["bo"]

    # The same person in another study has a payment of their own.
    Person(other := study_on("prolific"), "ann").consent().finish()
    assert listed(other, Route.APPROVAL, tmp_path)[1] == ["ann"]
    ledger.settle_by_hand(first, is_paid=False, by="test")
    assert listed(study, Route.APPROVAL, tmp_path)[1] == ["ann", "excluded"]
    with pytest.raises(InputError, match="settled already"):
        ledger.settle_by_hand(first, is_paid=True, by="test")


def test_a_bonus_list_is_in_whole_currency_with_a_line_for_each_person(tmp_path):
    study = study_on("prolific")
    endings.leave(halfway(study, "quitter").session, Session.Status.QUIT)
    Person(study, "ann").consent().finish()
    ledger.add_bonus(study, study.sessions.all(), Decimal("30"), "thanks", "test")
    with pytest.raises(InputError, match="Nobody is left"):
        ledger.add_bonus(study, study.sessions.all(), Decimal("30"), "thanks", "test")
    assert listed(study, Route.BONUS, tmp_path)[1] == ["ann,30.00", "quitter,30.75"]
    assert not dues_of(study, Route.BONUS).payable


def test_an_id_cannot_write_its_own_line_and_an_erased_one_is_still_owed(tmp_path):
    study = study_on("prolific")
    for name in ("ann,999", "visitor-1", "bo"):
        Person(study, name).consent().finish()
    endings.withdraw(erased := Person(study, "cy").consent().finish())
    assert listed(study, Route.APPROVAL, tmp_path)[1] == ["bo"]
    assert len(dues_of(study, Route.APPROVAL).unreachable) == 3
    ledger.record_paid_elsewhere(erased, "test")
    assert len(dues_of(study, Route.APPROVAL).unreachable) == 2 and erased.entries.get().state == "paid"


@pytest.mark.parametrize("recruiter", ["prolific", "lab"])
def test_somebody_erased_while_on_a_list_is_not_counted_as_paid(tmp_path, recruiter):
    study = study_on(recruiter)
    stays, leaves = (Person(study, name).consent().finish() for name in ("ann", "bo"))
    payout, _ = listed(study, Route.APPROVAL, tmp_path)
    endings.withdraw(leaves)
    ledger.settle_by_hand(payout, is_paid=True, by="test")
    payout.refresh_from_db()
    assert (payout.people, payout.amount, stays.entries.get().state) == (1, Decimal("1.5"), "paid")
    owed = [(due.session, due.amount) for route in Route for due in dues_of(study, route).unreachable]
    assert owed == [(leaves.pk, Decimal("1.5"))]
    ledger.record_paid_elsewhere(leaves, "test")
    assert leaves.entries.get().state == "paid"


def test_nobody_on_a_list_can_also_be_paid_in_another_way(tmp_path):
    session = Person(study := study_on("prolific"), "ann").consent().finish()
    payout, _ = listed(study, Route.APPROVAL, tmp_path)
    with pytest.raises(InputError, match=f"is in {payout}, and would be paid twice"):
        ledger.record_paid_elsewhere(session, "test")
    ledger.settle_by_hand(payout, is_paid=True, by="test")
    with pytest.raises(InputError, match="Nothing is due"):
        ledger.record_paid_elsewhere(session, "test")


def test_without_a_reward_those_who_completed_can_still_be_approved(tmp_path):
    Person(study := make_study(), "ann").consent().finish()
    assert listed(study, Route.APPROVAL, tmp_path)[1][1:] == ["ann,0.00"]


def test_a_confirmation_holds_once_and_only_for_what_it_showed():
    study = study_on("lab")
    Person(study).consent().finish()
    shown = dues_of(study, Route.APPROVAL).digest
    Person(study).consent().finish()
    with pytest.raises(InputError, match="has changed"):
        ledger.confirm(study, Route.APPROVAL, shown, Decimal(0), "test")
    ledger.confirm(study, Route.APPROVAL, shown := dues_of(study, Route.APPROVAL).digest, Decimal(0), "test")
    with pytest.raises(InputError, match="has changed"):
        ledger.confirm(study, Route.APPROVAL, shown, Decimal(0), "test")
    assert study.payouts.get().amount == 3


def test_a_drop_out_waits_a_day_and_gets_only_the_rest_on_coming_back(tmp_path):
    person = halfway(study := study_on("lab"), "=ann")
    age(person.session, hours=1)
    endings.expire_idle(study)
    assert not dues_of(study, Route.BONUS).payable
    age(person.session, hours=24)
    assert listed(study, Route.BONUS, tmp_path)[1] == ["participant,amount", "'=ann,0.75"]
    person.advance()
    person.finish()
    assert listed(study, Route.APPROVAL, tmp_path)[1][1:] == ["'=ann,0.75"] and not dues_of(study, Route.BONUS).payable


@pytest.mark.parametrize(("recruiter", "still_due"), [("lab", Decimal("0.75")), ("prolific", 0)])
def test_unpaid_part_pay_stays_due_unless_an_approval_has_paid_the_whole_reward(tmp_path, recruiter, still_due):
    person = halfway(study := study_on(recruiter), "ann")
    age(person.session, hours=25)
    endings.expire_idle(study)
    part, _ = listed(study, Route.BONUS, tmp_path)
    person.advance()
    person.finish()
    ledger.settle_by_hand(listed(study, Route.APPROVAL, tmp_path)[0], is_paid=True, by="test")
    ledger.settle_by_hand(part, is_paid=False, by="test")
    assert dues_of(study, Route.BONUS).amount == still_due and not dues_of(study, Route.APPROVAL).payable


def test_each_recruiter_gets_its_link_and_its_people_back():
    sona = "https://school.sona-systems.com/webstudy_credit.aspx?experiment_id=1&credit_token=XXXXa&survey_code=XXXX"
    study = study_on("sona", complete=sona)
    assert RECRUITERS["sona"].link("L", study.task.id_parameters) == "L?survey_code=%SURVEY_CODE%"
    person = Person(study, "12 &3").consent()
    assert "url" not in person.step and person.finish()
    assert person.step["url"] == sona.removesuffix("XXXX") + "12%20%263"

    study = study_on("prolific")
    assert Person(study).look(declines=True)["url"].endswith(f"complete?cc={study.codes['declined']}")
    assert RECRUITERS["prolific"].link("L", ["pid"]) == "L?pid={{%PROLIFIC_PID%}}"
    with pytest.raises(InputError, match="Only people who complete"):
        set_recruiter(study, "prolific", dict.fromkeys(EXITS, Exit(code="SAME")), "", "test")
    with pytest.raises(InputError, match="A code holds an address"):
        set_recruiter(study, "prolific", dict.fromkeys(EXITS, Exit()) | {"quit": Exit(code="https://a/b")}, "", "test")
