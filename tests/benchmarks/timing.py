"""Software error in reaction times: our participant page against jsPsych's stock image plugin.

Keys go in through the DevTools protocol. The true RT comes from a trace, which neither page can read:
from when the compositor displayed the frame that holds the image, to when the browser took the key.
"""

import base64
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[2]))
from experiments.studies.glyphs import draw_alphabet
from tests.support.installation import Installation
from tests.support.programs import launch_chromium
from tests.support.visitor import Visitor

TRIALS = 60
GAP_MS = 300
CATEGORIES = [
    "-*",
    "latencyInfo",
    "disabled-by-default-devtools.timeline",
    "disabled-by-default-devtools.timeline.frame",
]
# Blocks the main thread for up to 10 ms in every 20 or so.
BUSY = """() => setInterval(() => {
  const until = performance.now() + 10 * Math.random();
  while (performance.now() < until);
}, 20)"""
NO_ELEMENT_TIMING = "Object.defineProperty(PerformanceObserver, 'supportedEntryTypes', { value: [] })"
STUDY = f"""
name = "timing"
[stimuli]
images = "images"
[study]
task = "naming"
trials_per_participant = {TRIALS}
judgments_per_stimulus = 100
block_size = {TRIALS}
gap_ms = {GAP_MS}
fixation_ms = 0
exposure_ms = 0
mask_ms = 0
practice_trials = 0
catch_trials = 0
repeat_trials = 0
"""
STOCK_PAGE = "".join(
    f'<script src="/static/vendor/jspsych-8.3.0/{name}.min.js"></script>'
    for name in ("jspsych", "plugin-preload-2.1.0", "plugin-image-keyboard-response-2.2.0")
)
STOCK_TIMELINE = """([images, gap]) => {
  window.jsPsych = initJsPsych({ default_iti: gap });
  const trial = (stimulus) =>
    ({ type: jsPsychImageKeyboardResponse, stimulus, render_on_canvas: false, stimulus_width: 280 });
  jsPsych.run([{ type: jsPsychPreload, images }, ...images.map(trial)]);
}"""


def true_rts(browser, page, start, busy):
    """Answers every trial blind, so that watching the page does not disturb it."""
    devtools, rng = page.context.new_cdp_session(page), random.Random(0)
    browser.start_tracing(page=page, categories=CATEGORIES)
    start()
    if busy:
        page.evaluate(BUSY)
    time.sleep(2)
    for _ in range(TRIALS):
        for kind in ("keyDown", "keyUp"):
            devtools.send("Input.dispatchKeyEvent", {"type": kind, "key": "1", "code": "Digit1"})
        time.sleep(GAP_MS / 1000 + rng.uniform(0.25, 0.45))
    events = sorted(json.loads(browser.stop_tracing())["traceEvents"], key=lambda event: event["ts"])
    keys = [event["ts"] for event in events if (event["name"], event["ph"]) == ("InputLatency::KeyDown", "b")]
    presented = presentation_times(events)
    return [(key - presented[frame]) / 1000 for key, frame in zip(keys, stimulus_frames(events, keys), strict=True)]


def stimulus_frames(events, keys):
    """For each key, the number of the frame that first held its trial's image."""
    frames, painted = [], False
    for event in events:
        # Just after a key, the last trial's image may be painted once more.
        if len(frames) == len(keys) or (frames and event["ts"] < keys[len(frames) - 1] + 1000 * GAP_MS / 2):
            continue
        if event["name"] == "PaintImage" and not event["args"]["data"]["isCSS"]:
            painted = True
        elif event["name"] == "Commit" and painted and "frameSeqId" in event["args"]:
            frames.append((event["pid"], event["args"]["frameSeqId"]))
            painted = False
    return frames


def presentation_times(events):
    """By frame. Where the page was late, a partial frame comes first, and the whole one is meant."""
    begun, presented = {}, {}
    for event in (event for event in events if event["name"] == "PipelineReporter"):
        track = event["pid"], event["id2"]["local"]
        if event["ph"] == "b":
            begun[track] = event["args"]["frame_reporter"]
        elif (frame := begun.pop(track, None)) and frame["state"].startswith("STATE_PRESENTED"):
            presented[event["pid"], frame["frame_sequence"]] = event["ts"]
    return presented


def ours(browser, lab, busy, script=""):
    visitor = Visitor(page := browser.new_page())
    page.add_init_script(script or ";")
    page.goto(lab.printed("Study link"))
    visitor.press("agree")
    page.wait_for_timeout(2000)
    truth = true_rts(browser, page, lambda: visitor.press("continue"), busy)
    visitor.at("end")
    page.close()
    return [rt for (rt,) in lab.query("SELECT rt_ms FROM studies_response ORDER BY id")[-TRIALS:]], truth


def stock(browser, lab, busy):
    page = browser.new_page()
    page.route("**/stock", lambda route: route.fulfill(body=STOCK_PAGE + "<body></body>", content_type="text/html"))
    page.goto(f"{lab.url}/stock")
    files = sorted((lab.folder / "images").rglob("*.png"))[:TRIALS]
    images = [f"data:image/png;base64,{base64.b64encode(file.read_bytes()).decode()}" for file in files]
    truth = true_rts(browser, page, lambda: page.evaluate(STOCK_TIMELINE, [images, GAP_MS]), busy)
    measured = page.evaluate("jsPsych.data.get().filter({ trial_type: 'image-keyboard-response' }).select('rt').values")
    page.close()
    return measured, truth


def main():
    summary = {}
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as lab, sync_playwright() as playwright:
        draw_alphabet(lab.folder / "images", letters=6, drawings=10, seed=0)
        (lab.folder / "study.toml").write_text(STUDY)
        lab.start("run_experiment", "study.toml")
        browser = launch_chromium(playwright)
        for busy in (False, True):
            # Browsers without Element Timing, such as Safari, take the onset from the frame's callback.
            for name, (measured, truth) in {
                "": ours(browser, lab, busy),
                "stock_": stock(browser, lab, busy),
                "fallback_": ours(browser, lab, busy, NO_ELEMENT_TIMING),
            }.items():
                errors = [rt - true_rt for rt, true_rt in zip(measured, truth, strict=True)]
                assert len(errors) == TRIALS
                prefix = "busy_" * busy + name
                summary[f"{prefix}mean_error_ms"] = round(statistics.fmean(errors), 3)
                summary[f"{prefix}sd_ms"] = round(statistics.stdev(errors), 3)
        browser.close()
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
