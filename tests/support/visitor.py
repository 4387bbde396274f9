"""A participant in a real browser."""

from playwright.sync_api import expect

SHOWING = '.trial:is([data-phase="stimulus"], [data-phase="mask"], [data-phase="blank"])'


class Visitor:
    def __init__(self, page, expected=lambda trial: ""):
        self.page = page
        self.expected = expected
        self.answered = []
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(error))

    def at(self, name, timeout=20_000):
        expect(self.page.locator("#page")).to_have_attribute("data-page", name, timeout=timeout)
        return self.page.locator("#page")

    def press(self, button):
        ready = f'button[name="{button}"][aria-disabled="false"]'
        self.page.wait_for_function("ready => document.querySelector(ready)", arg=ready)  # polls faster than click
        self.page.click(ready)

    def begin(self, link):
        self.page.goto(link)
        self.press("agree")
        self.press("continue")
        return self

    def next_trial(self):
        """Waits for a trial that is not yet answered, and returns its id. None if a page comes first."""
        found = self.page.wait_for_function(
            """([showing, last]) => {
                const id = Number(document.querySelector(showing)?.dataset.trial);
                const page = document.getElementById("page").dataset.page;
                return id && id !== last ? { id } : page && !["loading", "saving"].includes(page) && {};
            }""",
            arg=[SHOWING, self.answered[-1] if self.answered else None],
        )
        return found.json_value().get("id")

    def answer(self, using="keyboard", response=None, after_ms=220):
        trial = self.next_trial()
        assert trial, self.page.inner_text("body")
        response = response or self.expected(trial)
        self.page.wait_for_timeout(after_ms)
        choice = self.page.locator(f'.choice[value="{response}"]' if response else ".choice").first
        if self.page.locator(".typed").count():
            self.page.keyboard.type(response or "unreadable")
            self.page.keyboard.press("Enter") if using == "keyboard" else self._point(
                self.page.locator(".typed button"), using
            )
        elif using == "keyboard":
            self.page.keyboard.press(choice.locator("kbd").inner_text().lower())
        else:
            self._point(choice, using)
        self.answered.append(trial)
        return trial

    def _point(self, target, using):
        self.page.wait_for_timeout(200)  # clicks in quick succession count as one double click
        target.tap() if using == "touch" else target.click()

    def finish(self, **how):
        """Answers every trial and passes every page. Returns the code."""
        while True:
            if self.next_trial():
                self.answer(**how)
            elif self.page.get_attribute("#page", "data-page") == "end":
                assert not self.errors
                return self.page.input_value("#code")
            else:
                self.press("continue")
