import pytest
from playwright.sync_api import expect

from experiments.studies.models import Response, Session
from experiments.studies.participation.tokens import preview_key
from experiments.studies.standing import standing_of


def ended_as(visitor, study, status, code_of=None):
    expect(visitor.at("end")).to_have_attribute("data-status", status)
    assert visitor.page.input_value("#code") == study.codes[code_of or status]
    assert Session.objects.get().status == status


def test_failure_28_the_end_page_has_a_code_and_a_link_on_every_visit(visitor, visitor_on, new_page, study_of):
    study = study_of(
        trials_per_participant=1, exits={"complete": {"code": "C0DE", "url": "https://example.org/?cc=C0DE"}}
    )
    visitor.begin(link := study.link + "?prolific_pid=abc").finish()
    later = visitor_on(new_page(permissions=["clipboard-read", "clipboard-write"]))
    later.page.goto(link)
    ended_as(later, study, "complete")
    assert later.page.get_attribute("a.primary", "href") == "https://example.org/?cc=C0DE"
    later.page.click("text=Copy")
    later.page.wait_for_selector("text=Copied")
    assert later.page.evaluate("navigator.clipboard.readText()") == "C0DE"


def test_failure_30_declining_and_then_failing_practice(visitor, study_of):
    study = study_of(practice_trials=1)
    visitor.page.goto(study.link)
    visitor.press("decline")
    ended_as(visitor, study, "declined")
    visitor.begin(visitor.page.url)
    for attempt in range(2):
        visitor.answer(response="same" if visitor.expected(visitor.next_trial()) == "different" else "different")
        expect(visitor.page.locator(".feedback")).to_contain_text("The answer was")
        if not attempt:
            expect(visitor.at("practice")).to_contain_text("try once more")
            visitor.press("continue")
    ended_as(visitor, study, "failed_practice")


@pytest.mark.parametrize("design", [{"devices": ["tablet"]}, {"min_screen_px": 5000}])
def test_failure_30_the_wrong_device(visitor, study_of, design):
    visitor.page.goto((study := study_of(**design)).link)
    ended_as(visitor, study, "wrong_device")


def test_failures_30_and_31_stopping_keeps_answers_and_the_withdrawal_link_erases_them(
    visitor, visitor_on, new_page, study_of
):
    study = study_of(block_size=1)
    visitor.begin(study.link).answer()
    for button in ("quit", "go_back", "quit", "yes"):
        visitor.press(button)
    ended_as(visitor, study, "quit")
    assert Response.objects.count() == 1

    later = visitor_on(new_page())
    later.page.goto(visitor.page.locator("a.quiet").evaluate("link => link.href"))
    later.press("yes")
    ended_as(later, study, "withdrawn", code_of="quit")  # which they may not have handed in yet
    assert not Response.objects.exists()


def test_failure_20_opening_the_link_takes_no_place_and_placeholders_are_not_one_person(visitor, study_of):
    study = study_of()
    for _ in range(2):
        visitor.page.goto(study.link + "?PROLIFIC_PID={{%PROLIFIC_PID%}}")
        visitor.at("consent")
    assert not Session.objects.exists()
    for _ in range(2):
        visitor.begin(study.link + "?PROLIFIC_PID={{%PROLIFIC_PID%}}")
    assert standing_of(study).sessions == {"active": 2}


def test_a_preview_says_so_and_counts_for_nothing(visitor, study_of):
    study = study_of(trials_per_participant=1)
    assert visitor.begin(f"{study.link}?preview={preview_key(study)}").finish() == "PREVIEW"
    expect(visitor.page.locator("#banner")).to_contain_text("do not count")
    assert (standing_of(study).filled, standing_of(study).sessions) == (0, {})
