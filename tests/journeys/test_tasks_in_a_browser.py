import pytest
from playwright.sync_api import expect

from experiments.studies.models import Session
from experiments.studies.performance import Sheet
from experiments.studies.tasks import TASKS

PHONE = {
    "viewport": {"width": 375, "height": 667},
    "screen": {"width": 375, "height": 667},
    "has_touch": True,
    "is_mobile": True,
}
WHOLE_PATH = {
    "trials_per_participant": 2,
    "practice_trials": 1,
    "catch_trials": 1,
    "repeat_trials": 1,
    "devices": ["desktop", "phone"],
}


def outcomes():
    return list(Sheet(Session.objects.get()).outcomes.values())


@pytest.mark.parametrize("task", TASKS)
def test_each_task_is_played_to_its_end_by_keyboard_and_mouse(visitor, study_of, task):
    study = study_of(task=task, **WHOLE_PATH)
    visitor.begin(study.link).answer(using="mouse")
    assert visitor.finish() == study.codes["complete"]
    assert [outcome.evidence.input for outcome in outcomes()] == ["mouse"] + ["keyboard"] * 4
    assert {outcome.score for outcome in outcomes()} - {None} == {1}
    assert all(200 < outcome.rt_ms < 10_000 for outcome in outcomes())


@pytest.mark.parametrize("task", TASKS)
def test_each_task_fits_a_phone_and_works_by_touch(visitor_on, new_page, study_of, task):
    visitor = visitor_on(new_page(**PHONE)).begin(study_of(task=task, trials_per_participant=1, devices=["phone"]).link)
    visitor.next_trial()
    assert visitor.page.evaluate(
        "document.documentElement.scrollWidth <= 375 && document.documentElement.scrollHeight <= 667"
    )
    visitor.finish(using="touch")
    assert [outcome.evidence.input for outcome in outcomes()] == ["touch"]


def test_the_whole_path_in_another_language(visitor, study_of):
    wording = {"title": "<b>دراسة</b>", "agree": "أوافق", "break": "{done} / {total}", "debrief": "شكرا"}
    questions = [
        {"name": "hand", "text": "Hand?", "choices": ["left", "right"], "required": True},
        {"name": "age", "text": "Age?"},
    ]
    study = study_of(language="ar", wording=wording, questions=questions, calibrate=True, block_size=2, feedback=True)
    page = visitor.page
    page.goto(study.link)
    expect(visitor.at("consent").locator("h1")).to_have_text("<b>دراسة</b>")
    assert page.get_attribute("html", "dir") == "rtl"
    page.click("text=أوافق")
    visitor.at("questions")
    visitor.press("continue")  # refused, since a required answer is missing
    page.check("[value=left]")
    visitor.press("continue")
    for name in ("trials", "calibration"):
        visitor.at(name)
        visitor.press("continue")
    visitor.answer()
    expect(page.locator(".feedback")).to_have_text("Correct")
    trial = visitor.next_trial()
    visitor.answer(response="same" if visitor.expected(trial) == "different" else "different")
    expect(page.locator(".feedback")).to_have_text("Not quite")
    expect(visitor.at("break")).to_contain_text("2 / 3")
    visitor.finish()
    expect(visitor.at("end")).to_contain_text("شكرا")
    assert Session.objects.get().questionnaire == {"hand": "left", "age": ""}


def test_failure_7_a_timed_out_transcription_keeps_its_text(visitor, study_of):
    page = visitor.begin(study_of(task="transcription", deadline_ms=2000, trials_per_participant=1).link).page
    visitor.answered.append(visitor.next_trial())
    page.keyboard.type("half a 文", delay=30)
    page.keyboard.press("Control+a")
    page.keyboard.press("Control+c")
    page.keyboard.press("End")
    page.keyboard.press("Control+v")
    visitor.at("end")
    (outcome,) = outcomes()
    assert (outcome.response, outcome.rt_ms, outcome.evidence.timed_out, outcome.evidence.pastes) == (
        "half a 文" * 2,
        None,
        True,
        1,
    )
    assert 0 < outcome.evidence.first_key_ms < outcome.evidence.last_key_ms - 200
