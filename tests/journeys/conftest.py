import pytest
from playwright.sync_api import sync_playwright

from experiments.studies.models import TRIAL_IDS_PER_SESSION, Session
from tests.support.programs import chromium, launch_chromium
from tests.support.studies import BARE, make_study
from tests.support.visitor import Visitor

# Playwright's browser rightly trips the automation rule.
QUICK = BARE | {
    "gap_ms": 0,
    "fixation_ms": 50,
    "trials_per_participant": 3,
    "quality": {"automation": {"action": "flag"}},
}


@pytest.fixture(scope="module")
def browser():
    chromium()
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop on this thread
        browser = launch_chromium(playwright)
        yield browser
        browser.close()


@pytest.fixture
def new_page(browser):
    """A test fails if a page is refused something by its content security policy."""
    contexts, messages = [], []

    def make(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(20_000)
        contexts[-1].on("console", lambda message: messages.append(message.text))
        return contexts[-1].new_page()

    yield make
    for context in contexts:
        context.close()
    assert not [text for text in messages if "Content Security Policy" in text]


@pytest.fixture
def study_of(browser, site, glyphs):
    return lambda **design: make_study(glyphs, base=QUICK, **design)


@pytest.fixture
def visitor_on(site):
    def expected(trial):
        session_id, index = divmod(trial, TRIAL_IDS_PER_SESSION)
        return Session.objects.get(pk=session_id).trials()[index].expected

    return lambda page: Visitor(page, expected)


@pytest.fixture
def visitor(visitor_on, new_page):
    return visitor_on(new_page())
