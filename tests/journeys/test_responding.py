"""One deliberate press gives one answer, with a true RT."""

import pytest

from experiments.studies.models import Response, Session
from experiments.studies.performance import Sheet

CLOCK_JUMPING_BACK = """
let back = 0;
const Real = Date;
window.Date = class extends Real {
  constructor() { super(Date.now()); }
  static now() { return Real.now() - (back += 3.6e6); }
};
"""


def outcomes():
    return list(Sheet(Session.objects.get()).outcomes.values())


@pytest.mark.parametrize("flagged_as_repeat", [True, False])
def test_failure_15_a_held_key_answers_one_trial(visitor, study_of, flagged_as_repeat):
    page = visitor.begin(study_of().link).page
    visitor.answered.append(visitor.next_trial())
    page.wait_for_timeout(250)
    devtools, start = (
        page.context.new_cdp_session(page),
        page.evaluate("performance.timeOrigin + performance.now()") / 1000,
    )
    for number in range(40):  # stamped as a keyboard would, however late the test's own process runs
        key = {"key": "f", "code": "KeyF", "timestamp": start + 0.03 * number}
        if number and not flagged_as_repeat:
            devtools.send("Input.dispatchKeyEvent", key | {"type": "keyUp"})
        devtools.send(
            "Input.dispatchKeyEvent", key | {"type": "keyDown", "autoRepeat": flagged_as_repeat and number > 0}
        )
        page.wait_for_timeout(30)
    assert Response.objects.count() == 1
    visitor.finish(response="different")
    assert [outcome.response for outcome in outcomes()] == ["same", "different", "different"]
    assert outcomes()[1].evidence.anticipations > 20


def test_failure_16_rts_ignore_early_presses_and_the_system_clock(visitor, study_of):
    page = visitor.page
    page.add_init_script(CLOCK_JUMPING_BACK)
    visitor.begin(study_of(fixation_ms=900, deadline_ms=1500, trials_per_participant=2).link)
    page.wait_for_function("() => document.querySelector('[data-phase=fixation]')")
    page.keyboard.press("j")
    visitor.answer(response="same", after_ms=500)
    visitor.at("end")
    answered, missed = outcomes()
    assert (answered.response, answered.evidence.anticipations) == ("same", 1) and 480 < answered.rt_ms < 1100
    assert (missed.response, missed.rt_ms, missed.evidence.timed_out) == ("", None, True)


def test_failure_17_a_double_click_acts_once(visitor, study_of):
    page = visitor.page
    page.goto(study_of(fixation_ms=0).link)
    page.wait_for_selector("button[name=agree][aria-disabled=false]")
    visitor.press("agree")
    # The second click of a pair, on the next page's button, as soon as that exists.
    page.wait_for_function(
        "() => { const next = document.querySelector('button[name=continue]'); next?.click(); return next; }"
    )
    page.wait_for_timeout(700)
    visitor.at("trials", timeout=100)
    visitor.press("continue")
    first = visitor.next_trial()
    page.wait_for_timeout(400)
    box = page.locator(".choice").first.bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        page.wait_for_timeout(120)
    page.wait_for_timeout(500)
    assert Response.objects.count() == 1 and visitor.next_trial() == first + 1


@pytest.mark.parametrize(
    ("design", "presses"),
    [
        ({}, [("F", "KeyF", "same"), ("о", "KeyJ", "different"), ("f", "KeyY", "same")]),  # noqa: RUF001 (Caps Lock, Cyrillic, Dvorak)
        ({"answer_keys": ["a", "q"]}, [("a", "KeyQ", "same"), ("q", "KeyA", "different")]),  # AZERTY
        ({"task": "triplet"}, [("&", "Digit1", "1"), ("é", "Digit2", "2"), ("3", "Numpad3", "3")]),  # AZERTY
    ],
)
def test_failure_18_keys_do_what_their_labels_say_on_any_layout(visitor, study_of, design, presses):
    page = visitor.begin(study_of(trials_per_participant=len(presses), **design).link).page
    devtools = page.context.new_cdp_session(page)
    for key, code, _ in presses:
        visitor.answered.append(visitor.next_trial())
        page.wait_for_timeout(100)
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})
    visitor.at("end")
    assert [outcome.response for outcome in outcomes()] == [response for *_, response in presses]


def test_a_scripts_answer_is_stored_and_marked(visitor, study_of):
    visitor.begin(study_of(trials_per_participant=1).link).next_trial()
    visitor.page.evaluate("document.querySelector('.choice').click()")
    visitor.at("end")
    assert outcomes()[0].evidence.untrusted and "came from a script" in Session.objects.get().flags[-1]["reason"]
