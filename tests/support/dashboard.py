"""A researcher in a real browser."""

from playwright.sync_api import expect


def log_in(page, lab):
    page.goto(lab.url)
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", lab.printed("Password"))
    page.keyboard.press("Enter")
    page.wait_for_selector(".fechner")


def export_demo(page):
    page.click(".fechner a:text-is('demo-glyphs')")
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
