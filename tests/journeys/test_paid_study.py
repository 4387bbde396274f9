"""A whole paid study from the dashboard, on a real `serve`, against the fake Prolific."""

import base64
import re
import shutil
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.dashboard import has_status, inspect, launch, log_in
from tests.support.installation import Installation
from tests.support.programs import eventually
from tests.support.prolific import TOKEN, WORKSPACE, FakeProlific
from tests.support.remote import RemotePerson
from tests.support.visitor import Visitor

DROP = """([selector, content]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], "letters.zip"));
    const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.querySelector(selector).dispatchEvent(event);
}"""
# Playwright's browser rightly trips the automation rule, and these people guess.
LENIENT = "repeat_trials = 0\n[quality]\nautomation = { action = 'flag' }\nfast_guessing = { action = 'flag' }"
DESIGN = {
    "trials_per_participant": 8,
    "judgments_per_stimulus": 2,
    "reward": 0.6,
    "practice_trials": 0,
    "catch_trials": 0,
}


def tab(page, name):
    page.click(f".tabs a:text-is('{name}')")


def design(page, glyphs, folder):
    (shutil.copytree(glyphs, folder / "letters") / "glyph-01/broken.png").write_text("no image")
    (folder / "letters/glyph-02/phone.heic").write_text("another format")
    shutil.copy(glyphs / "glyph-01/01.png", folder / "letters/glyph-01/again.png")
    archive = Path(shutil.make_archive(folder / "letters", "zip", folder / "letters"))
    page.click("text=New study")
    inspect(page, "new-study")
    page.evaluate(DROP, ["[data-drop]", base64.b64encode(archive.read_bytes()).decode()])
    expect(page.locator("#counts")).to_have_text("81 images in 8 classes", timeout=30_000)
    expect(page.locator(".callout:visible").first).to_contain_text(re.compile(r"broken\.png.*phone\.heic"))
    inspect(page, "gallery")

    page.click("text=Design the task")
    page.fill("[name=reward]", "7")
    page.select_option("#preset", "psych-omniglot")
    page.click("text=Use this preset")
    expect(page.locator("[name=blur]")).to_have_value("0 1 2 3 4 5")
    assert float(page.input_value("[name=reward]")) == 7
    for name, value in (DESIGN | {"fixation_ms": 50, "gap_ms": 0, "more": LENIENT}).items():
        page.fill(f"[name={name}]", str(value))
    expect(page.locator("#estimate dd").first).to_have_text("11")
    assert page.locator("#screen img").count() == 2
    inspect(page, "design")

    page.click("button:text-is('Rehearse')")
    page.click("#rehearsal", timeout=30_000)
    expect(page.locator("main")).to_contain_text("no evidence about people")
    expect(page.locator("figcaption")).to_have_text(["Coverage", "Reaction times", "Accuracy by blur"], timeout=30_000)
    inspect(page, "rehearsal")
    page.go_back()
    page.click("text=Make the study")
    page.wait_for_selector("#link", timeout=30_000)


def publish(page, prolific):
    page.select_option("[name=recruiter]", "prolific")
    page.fill("[name=workspace]", WORKSPACE)
    page.click("text=Save links and codes")
    inspect(page, "recruit-draft")
    page.fill("[name=places]", "3")
    page.fill("[name=budget]", "5")
    page.click("text=Make a draft on Prolific")
    page.click("text=Review the cost of publishing")
    inspect(page, "confirm")
    assert prolific.spent == 0
    page.click("button:text-is('Publish for 2.40 GBP')")
    expect(page.locator("#listing")).to_have_text("active", timeout=15_000)
    page.fill("[name=more]", "9")
    page.click("text=Review the cost of topping up")
    expect(page.locator(".callout.error")).to_contain_text("only 2.60 GBP of the budget is left")
    page.fill("[name=more]", "1")
    page.click("text=Review the cost of topping up")
    page.click("button:text-is('Add places for 0.80 GBP')")
    assert (prolific.spent, prolific.study["total_available_places"]) == (320, 4)
    expect(page.locator(".figures dd").first).to_have_text("4")
    inspect(page, "recruit")


def collect(page, new_page, prolific):
    tab(page, "Watch")
    page.evaluate("window.neverReloaded = true")
    (visitor := Visitor(new_page())).begin(prolific.link_for("ann")).answer()
    expect(page.locator("#at-work")).to_contain_text("1 answer", timeout=2000)
    visitor.page.reload()
    visitor.press("continue")
    assert (
        visitor.finish() == prolific.study["completion_codes"][-1]["code"] and "prolific_token" not in visitor.page.url
    )
    assert "app.prolific.com/submissions/complete?cc=" in visitor.page.get_attribute("a.primary", "href")
    for name in ("bo", "cy"):
        RemotePerson(prolific.link_for(name)).finish()
    (quitter := RemotePerson(prolific.link_for("di"))).post("answers", quitter.answers()[:4])
    quitter.post("problem", {"text": "A picture would not load"})
    quitter.post("leave", {"reason": "quit"})
    for name, status in {
        "ann": "AWAITING REVIEW",
        "bo": "AWAITING REVIEW",
        "cy": "TIMED-OUT",
        "di": "RETURNED",
    }.items():
        prolific.start(name, status)
    expect(page.locator("#included")).to_have_text("3", timeout=2000)
    expect(page.locator("#problems")).to_contain_text("A picture would not load", timeout=2000)
    expect(page.locator("#hourly")).to_be_visible(timeout=15_000)
    assert page.evaluate("window.neverReloaded")
    inspect(page, "watch")


def review(page):
    tab(page, "Images")
    page.wait_for_selector(".gallery img")
    inspect(page, "images")
    tab(page, "Quality")
    inspect(page, "quality")
    page.locator("button:text-is('would remove 1')").first.click()
    page.click("button:text-is('Exclude')")
    expect(page.locator(".badge:text-is('excluded')")).to_have_count(1)
    page.fill("#find", "ann")
    page.keyboard.press("Enter")
    expect(page.locator("h2").first).to_contain_text("ann")
    inspect(page, "session")
    page.click("main a:text-is('letters')")


def pay(page, prolific):
    tab(page, "Pay")
    prolific.fail("submissions/", 429)
    page.click("text=Check with Prolific")
    page.click("text=Review rewards", timeout=15_000)
    page.click("button:text-is('Approve, and pay 1.80 GBP')")
    expect(page.locator("#paid")).to_have_text("1.20 GBP", timeout=20_000)
    inspect(page, "pay")
    page.click("text=Make their rewards due as bonuses")
    prolific.fail("pay/", "dropped")
    page.click("text=Review part pay and bonuses")
    page.click("button:text-is('Pay 1.20 GBP')")
    page.click("text=Find out", timeout=15_000)
    inspect(page, "payout-unknown")
    page.click("button:text-is('It was paid')")
    expect(page.locator("#paid")).to_have_text("2.10 GBP")
    assert sorted(prolific.bonuses.values()) == [[30], [60]] and prolific.spent == 440


def train(page):
    tab(page, "Data and design")
    inspect(page, "data")
    page.click("text=Export dataset")
    has_status(page, "done")
    inspect(page, "dataset")
    dataset = page.url
    for epochs in (1, 3):
        page.goto(dataset)
        launch(page, epochs=epochs)
    has_status(page, "done")
    expect(page.locator("#verdicts")).to_contain_text("No verdict on reaction times")
    inspect(page, "sweep")
    page.click("a[href$='/psi/0/']")
    page.wait_for_function("() => document.querySelector('#mistakes img')?.naturalWidth")
    inspect(page, "run")
    with page.expect_download() as download:
        page.click("text=Download the weights")
    assert (
        "models/source/test_resnet/psi/seed-0/backbone.safetensors" in zipfile.ZipFile(download.value.path()).namelist()
    )
    page.click("text=Those whose trials count")
    expect(page.locator("tbody tr")).to_have_count(2)
    inspect(page, "sessions")

    page.click("header a:text-is('Training')")
    expect(page.locator("#workers")).to_contain_text("alive")
    for box in page.locator("[name=sweep]").all():
        box.check()
    inspect(page, "training")
    page.click("text=Compare the ticked sweeps")
    expect(page.locator("#differences tbody tr")).to_have_text(["epochs13"])
    inspect(page, "compare")
    page.locator("#differences a").first.click()
    with page.expect_download() as download:
        page.click("text=Save it")
    assert "psi against control" in download.value.path().read_text()


def test_from_upload_to_payment_to_trained_model(new_page, glyphs, tmp_path):
    with FakeProlific() as prolific, Installation(tmp_path, FECHNER_PROLIFIC_URL=prolific.url) as lab:
        page, requests, errors = new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(lab.serve().url)
        inspect(page, "login")
        log_in(page, lab)
        page.click("header a:text-is('Projects')")
        inspect(page, "projects")
        page.click("main a:text-is('Lab')")
        page.fill("[name=token]", TOKEN)
        page.click("text=Save the token")
        expect(page.locator("#connected")).to_have_text("connected")
        page.click("header a:text-is('Studies')")

        design(page, glyphs, tmp_path)
        (preview := Visitor(new_page())).begin(page.get_attribute("#preview", "href")).answer()
        assert "review" in preview.page.inner_text("#banner")
        publish(page, prolific)
        collect(page, new_page, prolific)
        review(page)
        pay(page, prolific)
        train(page)

        for name in ("", "studies", "datasets", "account", "accounts", "projects/1"):
            page.goto(f"{lab.url}/dashboard/{name}/".removesuffix("/" * (not name)))
            inspect(page, name.replace("/", "-") or "overview")
        expect(page.locator("#log")).to_contain_text("Confirmed approvals of 1.80 GBP for 3 in letters.")
        page.goto(f"{lab.url}/api/v1/docs")
        eventually(lambda: "/api/v1/sweeps" in page.inner_text("body"))
        assert not errors and all(url.startswith((lab.url, "data:")) for url in requests)
        assert "ERROR" not in (log := lab.log.read_text()) and TOKEN not in log
