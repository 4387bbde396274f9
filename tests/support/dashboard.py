"""A researcher in a real browser."""

import os
from pathlib import Path

from playwright.sync_api import expect

AXE = Path(__file__).parents[2] / "static/vendor/axe-core-4.14.1/axe.min.js"
VIEWS = {"laptop": (1280, 800, "light"), "phone": (375, 740, "dark")}


def log_in(page, lab, username="admin", password=None):
    page.goto(lab.url)
    page.fill("[name=username]", username)
    page.fill("[name=password]", password or lab.printed("Password"))
    page.keyboard.press("Enter")
    page.wait_for_selector("nav")


def inspect(page, name):
    """No serious fault in accessibility, and nothing wider than the screen. FECHNER_SCREENSHOTS keeps pictures."""
    page.evaluate(AXE.read_text())
    for view, (width, height, theme) in reversed(VIEWS.items()):
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=theme)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]
        if folder := os.environ.get("FECHNER_SCREENSHOTS"):
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=f"{folder}/{name}-{view}.png", full_page=True)
        assert not serious, (name, view, serious)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (name, view)


def export_demo(page):
    page.click("main a:text-is('demo-glyphs')")
    page.click("text=Export dataset")
    has_status(page, "done")


def launch(page, transfer_to=None, **fields):
    for name, value in ({"models": "test_resnet", "image_size": 32, "seeds": 1, "epochs": 2} | fields).items():
        page.fill(f"[name={name}]", str(value))
    if transfer_to:
        page.select_option("[name=transfer_to]", label=transfer_to)
    page.uncheck("[name=pretrained]")
    page.click("text=Launch training")
    page.wait_for_selector("#sweep")


def has_status(page, status):
    expect(page.locator("#status")).to_have_text(status, timeout=90_000)


def points(page):
    """How many are drawn on the first chart."""
    return page.evaluate("Number(document.querySelector('.chart')?.dataset.points ?? 0)")
