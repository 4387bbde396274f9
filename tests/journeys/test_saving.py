"""Nothing that a participant answers is lost."""

from playwright.sync_api import expect

from experiments.studies.models import Response, Session
from experiments.studies.performance import Sheet
from experiments.studies.standing import standing_of
from tests.support.programs import eventually
from tests.support.studies import Person, age

ANSWERS = "**/api/participant/answers"
# Long timers run at ten times their speed, so that six seconds bring a minute's retries.
TEN_TIMES_FASTER = (
    "const real = setTimeout; window.setTimeout = (f, ms, ...a) => real(f, ms > 500 ? ms / 10 : ms, ...a)"
)
NO_STORAGE = """
for (const [owner, name] of [[window, "localStorage"], [window, "sessionStorage"], [document, "cookie"]]) {
  Object.defineProperty(owner, name, { get() { throw new DOMException("blocked", "SecurityError"); } });
}
"""


def stored():
    return list(Response.objects.order_by("pk").values_list("pk", flat=True))


def test_failure_1_no_code_or_link_exists_until_the_last_trial_is_stored(visitor, study_of):
    study = study_of(exits={"complete": {"url": "https://example.org/done"}})
    page, held, replies = visitor.page, [], []
    page.on("response", lambda reply: "/pictures/" in reply.url or "blob:" in reply.url or replies.append(reply))
    visitor.begin(study.link).answer()
    visitor.answer()
    eventually(lambda: len(stored()) == 2)  # each as it happens
    page.route(ANSWERS, lambda route: held.append(route))
    visitor.answer()
    page.wait_for_timeout(10_000)
    visitor.at("saving")
    for text in (page.content(), *(reply.text() for reply in replies)):
        assert study.codes["complete"] not in text and "example.org/done" not in text
    held[0].continue_()
    assert visitor.finish() == study.codes["complete"] and stored() == visitor.answered


def test_failure_2_after_a_minute_offline_every_trial_arrives_once(visitor, study_of):
    study = study_of(trials_per_participant=5)
    visitor.page.add_init_script(TEN_TIMES_FASTER)
    visitor.begin(study.link).answer()
    eventually(stored)
    visitor.page.context.set_offline(True)
    for _ in range(4):
        visitor.answer()
    expect(visitor.page.locator("#notice")).to_contain_text("not yet sent: 4", timeout=10_000)
    visitor.page.wait_for_timeout(6000)
    age(Session.objects.get(), seconds=55)
    assert standing_of(study).stalled == 1 and len(stored()) == 1
    visitor.page.context.set_offline(False)
    assert visitor.finish() == study.codes["complete"] and stored() == visitor.answered


def test_the_outbox_survives_lost_replies_a_proxys_errors_and_a_closed_tab(visitor, visitor_on, study_of):
    link, page = study_of().link + "?PROLIFIC_PID=abc", visitor.page
    page.route(ANSWERS, lambda route: (route.fetch(), route.abort()), times=1)
    visitor.begin(link).answer()
    eventually(stored, pause=lambda _: page.wait_for_timeout(50))
    page.route(ANSWERS, lambda route: route.fulfill(status=403, json={"error": "from a proxy"}))
    visitor.answer()
    expect(page.locator("#notice")).to_contain_text("not yet sent")
    reopened = visitor_on(page.context.new_page())
    page.close()
    assert len(stored()) == 1

    reopened.page.goto(link)
    reopened.finish()
    assert stored() == visitor.answered + reopened.answered and len(stored()) == 3


def test_failure_6_a_reload_at_trial_57_resumes_there(visitor, study_of):
    study = study_of(trials_per_participant=59)
    person, page = Person(study, "abc").consent(), visitor.page
    ids = [trial["id"] for trial in person.step["trials"]]
    person.send(person.answers()[:55])
    page.goto(study.link + "?PROLIFIC_PID=abc")
    visitor.press("continue")
    visitor.answer()
    assert visitor.next_trial() == ids[56]

    page.reload()
    expect(visitor.at("trials")).not_to_contain_text("You will see two pictures")
    age(person.session, minutes=10)
    page.reload()
    expect(visitor.at("trials")).to_contain_text("You will see two pictures")
    visitor.finish()
    assert visitor.answered == ids[55:] and stored() == ids
    assert [Sheet(person.session).outcomes[at].excluded for at in (56, 57, 58)] == ["shown before a reload", "", ""]


def test_failure_19_the_study_works_and_resumes_without_cookies_or_storage(visitor, study_of):
    study = study_of()
    visitor.page.add_init_script(NO_STORAGE)
    visitor.begin(study.link).answer()
    eventually(stored)
    visitor.page.reload()
    assert visitor.finish() == study.codes["complete"]
    assert Session.objects.count() == 1 and stored() == visitor.answered and not visitor.page.context.cookies()


def test_failure_21_only_one_tab_can_answer(visitor, visitor_on, new_page, study_of):
    link = study_of().link + "?PROLIFIC_PID=abc"
    visitor.begin(link).next_trial()
    second_tab, other_browser = visitor_on(visitor.page.context.new_page()), visitor_on(new_page())
    for other in (second_tab, other_browser):
        other.page.goto(link)
        other.press("continue")
    visitor.at("replaced")
    visitor.page.keyboard.press("f")

    second_tab.answer(response="different")
    eventually(stored)
    other_browser.answer(response="same")
    other_browser.at("replaced")
    second_tab.finish()
    assert stored() == second_tab.answered and Response.objects.order_by("pk")[0].response == "different"
