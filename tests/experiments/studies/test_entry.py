import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection

from experiments.studies import endings, pool
from experiments.studies.design import EXITS
from experiments.studies.export import export_study
from experiments.studies.models import Payment, Response, Session, Study
from experiments.studies.participation import steps
from experiments.studies.participation.refusal import Refusal
from experiments.studies.participation.tokens import preview_key
from experiments.studies.simulation import simulate
from experiments.studies.standing import standing_of
from experiments.studies.tasks import TASKS
from tests.support.studies import Person, age, make_study

pytestmark = pytest.mark.django_db


def at_once(actions):
    def act(action):
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as threads:
        return list(threads.map(act, actions))


def one_place_study(**design):
    return make_study(task="naming", trials_per_participant=80, judgments_per_stimulus=1, **design)


def test_failure_20_looking_takes_no_place_and_consenting_does():
    study = one_place_study()
    person = Person(study)
    assert [person.look()["step"] for _ in range(5)] == ["consent"] * 5
    assert person.look(consent="an older text")["step"] == "consent"
    assert not Session.objects.exists() and pool.free_trials(study).count() == 80
    assert person.consent().session.consent_version == study.task.consent_version
    assert pool.free_trials(study).count() == 0


@pytest.mark.django_db(transaction=True)
def test_failure_21_ten_simultaneous_starts_give_one_session():
    study = make_study()
    people = at_once([Person(study, "same").consent for _ in range(10)])
    assert len({person.token for person in people}) == Session.objects.count() == 1
    assert standing_of(study).in_progress == 6


@pytest.mark.django_db(transaction=True)
def test_simultaneous_people_never_share_a_trial():
    study = make_study()
    people = at_once([Person(study).consent for _ in range(10)])
    assert len({trial.origin for person in people for trial in person.session.trials()}) == 60


@pytest.mark.django_db(transaction=True)
def test_failure_26_simultaneous_finishes_give_one_completion_and_one_payment():
    person = Person(study := make_study(reward=2.25)).consent()
    person.send(person.answers())
    assert {step["code"] for step in at_once([person.advance] * 8)} == {study.codes["complete"]}
    assert [payment.amount for payment in Payment.objects.all()] == [Decimal("2.25")]
    assert Study.objects.get().revision == 1


@pytest.mark.parametrize("task", TASKS)
def test_the_browser_learns_no_class_file_or_scored_answer(task):
    study = make_study(task=task, catch_trials=2 * (task != "naming"), repeat_trials=1)
    step = Person(study).consent().step
    assert {key for trial in step["trials"] for key in trial} <= {"id", "shown", "options", "mask"}
    assert ".png" not in json.dumps(step) and study.codes["complete"] not in json.dumps(step)


def test_there_is_no_code_while_one_trial_is_missing():
    person = Person(make_study()).consent()
    answers = person.answers()
    missing = answers.pop(2)
    person.send(answers)
    assert [trial["id"] for trial in person.advance()["trials"]] == [missing["trial"]]
    assert "code" not in person.step
    person.send([missing])
    assert person.advance()["status"] == "complete"


def test_failure_24_a_drop_outs_place_goes_to_the_next_arrival():
    study = one_place_study()
    first, second = Person(study).consent(), Person(study)
    assert second.look() == {"step": "end", "status": "full", "code": study.codes["full"], "url": None}
    age(first.session, minutes=16)
    assert second.consent().step["step"] == "trials"
    assert first.session.status == "dropped_out"
    second.finish()
    assert standing_of(study).quota_met and Person(study).look()["status"] == "full"


def test_answering_keeps_a_place():
    person = Person(study := one_place_study()).consent()
    age(person.session, minutes=16)
    person.send(person.answers()[:1])
    assert Person(study).look()["status"] == "full"


def test_failure_5_a_session_that_ends_three_hours_later_is_stored_and_marked_late():
    person = Person(study := one_place_study()).consent()
    age(person.session, hours=3)
    endings.expire_all_idle()
    assert standing_of(study).in_progress == 0
    session = person.finish()
    assert (session.status, session.late, session.included, session.responses.count()) == ("complete", True, True, 80)
    assert standing_of(study).quota_met


def test_pause_and_cap_hold_newcomers_but_not_those_who_began():
    study = make_study(max_active_sessions=1)
    first, second = Person(study).consent(), Person(study)
    assert second.consent().step == {"step": "wait", "reason": "busy"}
    Study.objects.update(paused=True)
    assert first.finish().included
    assert second.consent().step == {"step": "wait", "reason": "paused"}
    Study.objects.update(paused=False)
    assert second.consent().step["step"] == "trials"


def test_failure_23_previews_simulations_and_other_designs_change_no_live_count(glyphs):
    live = make_study(glyphs)
    Person(live).consent().finish()
    before, exported = standing_of(live), export_study(live).hash

    previewer = Person(live, preview=preview_key(live)).consent()
    assert not previewer.finish().included and previewer.step["code"] == "PREVIEW"
    simulate(copy := make_study(glyphs, simulated=3), 3)
    Person(make_study(glyphs, trials_per_participant=7)).consent().finish()

    assert (standing_of(live), export_study(live).hash) == (before, exported)
    assert not Payment.objects.filter(session__preview=True).exists()
    with pytest.raises(ValueError, match="never answer a live study"):
        simulate(live, 1)
    with pytest.raises(Refusal, match="no such study"):
        Person(copy).look()
    with pytest.raises(Refusal, match="preview link"):
        Person(live, preview="guess").look()


def test_failure_30_each_early_exit_has_its_own_status_code_and_pay():
    exits = {"failed_practice": {"code": "NOPE", "pay": 0.5, "url": "https://example.org/back"}}
    study = make_study(reward=3, practice_trials=2, exits=exits)
    assert len(set(study.codes.values())) == len(EXITS)
    assert Person(study, kind="phone").look()["code"] == study.codes["wrong_device"]
    assert Person(study, declines=True).look()["code"] == study.codes["declined"]

    failing = Person(study).consent()
    session = failing.finish(right=False)
    assert (failing.step["code"], failing.step["url"]) == ("NOPE", "https://example.org/back")
    assert (session.status, session.responses.count(), session.payment.amount) == (
        "failed_practice",
        4,
        Decimal("0.50"),
    )

    quitting = Person(study).consent()
    quitting.send(quitting.answers())
    endings.leave(quitting.session, Session.Status.QUIT)
    assert quitting.advance()["code"] == study.codes["quit"]
    assert quitting.session.payment.amount == Decimal("0.75")  # 2 of 8 trials
    assert pool.free_trials(study).count() == study.pool_size


def test_a_second_attempt_at_practice_can_pass():
    person = Person(make_study(practice_trials=4)).consent()
    person.send(person.answers(right=False))
    assert person.advance()["again"]
    assert person.finish().included


def test_failure_31_withdrawal_erases_and_dropping_out_does_not(glyphs):
    study = make_study(glyphs, questions=[{"name": "age", "text": "Age?"}], reward=1)
    stays, withdraws, vanishes = people = [Person(study).consent() for _ in range(3)]
    for person in people:
        steps.answer_questions(person.session, steps.Questionnaire(answers={"age": "30"}))
        person.advance()
    late_answers = withdraws.answers()
    stays.finish(), withdraws.finish(), vanishes.send(vanishes.answers()[:2])
    age(vanishes.session, hours=1)
    endings.withdraw(withdraws.session)

    assert standing_of(study).sessions == {"complete": 1, "withdrawn": 1, "dropped_out": 1}
    assert withdraws.send(late_answers).rejected[0]["status"] == 410
    assert (Response.objects.count(), withdraws.session.questionnaire, withdraws.session.payment.amount) == (8, None, 1)
    manifest = export_study(study).manifest
    assert (manifest.trials, manifest.exclusions, standing_of(study).filled) == (8, {"unfinished session": 2}, 6)
    assert "close this page, we keep the answers" in study.task.words["consent"]


def test_questions_are_checked():
    question = {"name": "hand", "text": "Hand?", "choices": ["left", "right"], "required": True}
    person = Person(make_study(questions=[question])).consent()
    for answers in ({}, {"hand": "foot"}, {"hand": "left", "other": "x"}):
        with pytest.raises(Refusal):
            steps.answer_questions(person.session, steps.Questionnaire(answers=answers))
    assert person.advance()["step"] == "questions"


def test_closing_the_page_is_paid_as_stopping_is_and_completes_if_nothing_was_left():
    study = make_study(reward=3)
    halfway, finished = Person(study).consent(), Person(study).consent()
    halfway.send(halfway.answers()[:3])
    finished.send(finished.answers())
    for person in (halfway, finished):
        age(person.session, hours=1)
    endings.expire_all_idle()
    outcomes = [(person.session.status, person.session.payment.amount) for person in (halfway, finished)]
    assert outcomes == [("dropped_out", 1.5), ("complete", 3)] and finished.session.included

    halfway.send(halfway.answers()[3:])
    assert (halfway.session.status, halfway.session.late) == ("active", True)
    assert (halfway.advance()["status"], halfway.session.payment.amount) == ("complete", 3)


def test_a_later_visit_shows_the_conditions_debrief_and_the_first_code():
    study = make_study(conditions=[{"name": "told", "wording": {"debrief": "We misled you."}}])
    (person := Person(study, "abc").consent()).finish()
    assert Person(study, "abc").look()["wording"] == {"debrief": "We misled you."}
    endings.withdraw(person.session)
    again = Person(study, "abc").look()
    assert (again["status"], again["code"], Session.objects.count()) == ("withdrawn", study.codes["complete"], 1)


def test_erasing_somebody_who_never_consented_leaves_nothing():
    Person(make_study(), declines=True).look()
    endings.withdraw(Session.objects.get())
    assert not Session.objects.exists()
