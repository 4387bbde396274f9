"""Pictures appear whole, at the right time and for the right time."""

import statistics

import pytest
from playwright.sync_api import expect

from experiments.studies.models import Session
from experiments.studies.performance import Sheet

PICTURES = "**/api/participant/pictures/**"
# A screen of any rate. Like a real one, it gives all of a frame's callbacks one time stamp.
SCREEN = """
const period = 1000 / HERTZ, waiting = [];
window.frame = 0;
window.requestAnimationFrame = (callback) => {
  if (waiting.push(callback) > 1) return;
  const due = Math.max(window.frame + 1, Math.ceil(performance.now() / period));
  setTimeout(() => {
    window.frame = due;
    waiting.splice(0).forEach((call) => call(due * period));
  }, due * period - performance.now());
};
window.changes = [];
new MutationObserver((records) => changes.push([records.at(-1).target.dataset.phase, window.frame]))
  .observe(document, { subtree: true, attributeFilter: ["data-phase"] });
"""
# What is visible at the end of each real frame, when the page is about to be painted.
FRAME_LOG = """
window.frames_seen = [];
const visible = (selector) =>
  [...document.querySelectorAll(selector)].some((node) => getComputedStyle(node).visibility === "visible");
const ruler = document.createElement("div");
const seen = () => [".fixation", ".stimulus", ".mask"].filter(visible).join("") || "-";
new ResizeObserver(() => frames_seen.push(seen())).observe(ruler);
addEventListener("load", () => {
  document.body.append(ruler);
  (function tick() { ruler.style.width = `${1 + frames_seen.length % 2}px`; requestAnimationFrame(tick); })();
});
"""
SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def outcomes():
    return list(Sheet(Session.objects.get()).outcomes.values())


def test_failure_8_a_slow_but_moving_link_loads_block_by_block(visitor, study_of):
    page, requests = visitor.page, []
    # The 30 s stall limit becomes 1.5 s, which is less than one of these pictures takes.
    page.add_init_script(
        "const real = setTimeout; window.setTimeout = (f, ms, ...a) => real(f, ms === 30000 ? 1500 : ms, ...a)"
    )
    page.on("request", lambda request: "/pictures/" in request.url and requests.append(request.url))
    page.goto(
        study_of(
            task="transcription",
            trials_per_participant=10,
            block_size=1,
            perturbations=[{"kind": "noise", "levels": [0.3]}],
        ).link
    )
    visitor.at("consent")
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send(
        "Network.emulateNetworkConditions",
        {"offline": False, "latency": 0, "downloadThroughput": 3500, "uploadThroughput": -1},
    )
    visitor.press("agree")
    visitor.press("continue")
    page.wait_for_timeout(2000)
    expect(visitor.at("loading")).to_contain_text("Loading pictures: 0 of 1")
    assert visitor.next_trial() and len(requests) == 1


def test_failure_9_half_a_picture_is_never_shown_and_a_lasting_failure_names_it(visitor, study_of):
    def cut_short(route):
        route.fulfill(body=(body := route.fetch().body())[: len(body) // 2], content_type="image/png")

    study, page = study_of(), visitor.page
    page.route("**/pictures/*/1", cut_short)
    visitor.begin(study.link).at("failure")
    assert page.locator(".trial").count() == 0
    page.unroute("**/pictures/*/1")
    page.route(PICTURES, cut_short, times=2)
    visitor.press("try_again")
    visitor.press("continue")
    visitor.next_trial()
    session = Session.objects.get()
    assert session.problems == [
        f"A picture did not load: {study.catalogue.stimuli[session.trials()[0].images[1]].image}"
    ]


def test_failure_10_no_request_during_trials_and_the_mask_follows_at_once(visitor, study_of):
    page, requests = visitor.page, []
    page.add_init_script(FRAME_LOG)
    page.on("request", lambda request: "/pictures/" in request.url and requests.append(request.url))
    visitor.begin(study_of(task="naming", exposure_ms=100, mask_ms=100, fixation_ms=100).link)
    page.wait_for_selector(".trial")
    loaded = len(requests)
    visitor.finish(after_ms=400)
    frames = page.evaluate("frames_seen")
    runs = "".join(seen for at, seen in enumerate(frames) if seen != frames[at - 1])
    assert runs.count(".fixation.stimulus.mask-") == 3 and len(requests) == loaded


def test_the_first_block_arrives_during_practice_and_no_later_one(visitor, study_of):
    page, numbers = visitor.page, []
    page.on("request", lambda request: "/pictures/" in request.url and numbers.append(request.url[-1]))
    visitor.begin(study_of(task="naming", practice_trials=1, practice_attempts=1, block_size=2).link).next_trial()
    while len(numbers) < 6:  # three pictures, each with its mask
        page.wait_for_event("request")
    visitor.answer()
    visitor.press("continue")
    visitor.next_trial()
    assert sorted(numbers) == list("012345")
    visitor.finish()
    assert sorted(numbers) == list("01234567")


@pytest.mark.parametrize("hertz", [60, 120, 144])
def test_failure_11_an_exposure_is_right_at_any_refresh_rate(visitor, study_of, hertz):
    visitor.page.add_init_script(SCREEN.replace("HERTZ", str(hertz)))
    visitor.begin(study_of(task="naming", exposure_ms=200, mask_ms=50).link).finish(after_ms=350)
    changes = visitor.page.evaluate("changes")
    shown = [changes[at + 1][1] - frame for at, (phase, frame) in enumerate(changes) if phase == "stimulus"]
    assert abs(statistics.median(shown) * 1000 / hertz - 200) <= 1000 / hertz
    assert [outcome.evidence.exposure_frames for outcome in outcomes()] == shown
    assert [outcome.evidence.exposure_ms for outcome in outcomes()] == pytest.approx(
        [n * 1000 / hertz for n in shown], abs=0.1
    )


def test_a_frozen_page_is_recorded_and_its_trial_does_not_count(visitor, study_of):
    visitor.begin(study_of(task="naming", exposure_ms=500, trials_per_participant=1).link).next_trial()
    visitor.page.evaluate("() => { const until = performance.now() + 900; while (performance.now() < until); }")
    visitor.finish()
    (outcome,) = outcomes()
    assert (
        outcome.evidence.exposure_ms > 850
        and outcome.evidence.dropped_frames > 40
        and outcome.excluded == "wrong exposure"
    )


def test_failure_12_zooming_is_recorded_and_asks_for_a_new_calibration(visitor, study_of):
    page = visitor.begin(study_of(calibrate=True, stimulus_mm=42.8, trials_per_participant=2).link).page
    for card_px in (400, 200):
        visitor.at("calibration").locator("input").fill(str(card_px))
        visitor.press("continue")
        visitor.next_trial()
        page.wait_for_timeout(100)
        metrics = {"width": 1280, "height": 720, "deviceScaleFactor": 2, "mobile": False}
        page.context.new_cdp_session(page).send("Emulation.setDeviceMetricsOverride", metrics)
        visitor.answer()
    visitor.at("end")
    assert [(o.evidence.pixel_ratio, round(o.evidence.drawn_px)) for o in outcomes()] == [(1, 200), (2, 100)]


@pytest.mark.parametrize("refused", [True, False])
def test_failure_13_transcription_finishes_with_or_without_fullscreen(visitor, study_of, refused):
    if refused:
        visitor.page.add_init_script(
            "Element.prototype.requestFullscreen = () => Promise.reject(new TypeError('refused'))"
        )
    visitor.begin(study_of(task="transcription", fullscreen=True, trials_per_participant=1).link).finish()
    assert [(o.response, o.evidence.fullscreen) for o in outcomes()] == [("unreadable", not refused)]


def test_failure_14_absences_are_flagged_and_no_trial_starts_unseen(visitor, study_of):
    page = visitor.begin(study_of(rt_max_ms=2500).link).page
    visitor.next_trial()
    page.evaluate(SET_HIDDEN, True)
    visitor.answer()
    page.wait_for_timeout(1000)
    assert page.get_attribute(".trial", "data-phase") == "gap"
    page.evaluate(SET_HIDDEN, False)
    visitor.answer(after_ms=2600)
    visitor.finish()
    assert [outcome.excluded for outcome in outcomes()] == ["page hidden or unfocused", "too slow", ""]


def test_feedback_never_shows_a_brief_picture_again(visitor, study_of):
    page = visitor.begin(study_of(task="naming", deadline_ms=600).link).page
    expect(page.locator(".feedback")).to_have_text("Too slow")
    assert not page.locator(".stimulus").is_visible()
