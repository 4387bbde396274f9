"""Studies that adapt, as participants and researchers meet them."""

import re

from playwright.sync_api import expect

from experiments.studies.models import Session
from experiments.studies.performance import Sheet
from tests.support.dashboard import inspect, log_in
from tests.support.deployments import Embedded
from tests.support.remote import RemotePerson

TRIPLETS = """
name = "eggs"
[study]
task = "anchored-triplet"
sampling = "adaptive"
start_from = ""
random_share = 0.5
trials_per_participant = 80
judgments_per_stimulus = 30
practice_pass = 0
reward = 1
budget = 3
quality = { catch_trials = { action = "off" }, automation = { action = "off" } }
"""


def test_a_staircase_runs_without_a_page_between_its_steps(visitor, study_of):
    levels = [{"kind": "contrast", "levels": [1, 0.5, 0.25, 0.12, 0.06, 0.03]}]
    study = study_of(sampling="staircase", perturbations=levels, trials_per_participant=14, block_size=10)
    page, replies = visitor.page, []
    page.add_init_script("Storage.prototype.getItem = () => { throw new Error('blocked'); }")
    page.on("response", lambda reply: replies.append(reply) if reply.url.endswith(("/next", "/answers")) else None)
    visitor.begin(study.link)
    for _ in range(10):
        visitor.answer()
    expect(visitor.at("break")).to_contain_text("10 of 14")
    assert visitor.finish() == study.codes["complete"]
    outcomes = list(Sheet(Session.objects.get()).outcomes.values())
    contrasts = [outcome.trial.level for outcome in outcomes]
    assert contrasts == sorted(contrasts, reverse=True) and contrasts[0] > contrasts[-1]
    assert [outcome.excluded for outcome in outcomes] == [""] * 14
    assert not any(re.search(r'"answer"|"level"|"feedback":\{"', reply.text()) for reply in replies)


def test_the_embedding_grows_on_an_open_page_until_the_budget_is_spent(new_page, tmp_path, glyphs):
    with Embedded(tmp_path, tmp_path) as lab:
        study = lab.open_study(glyphs, TRIPLETS)
        log_in(page := new_page(), lab, password=lab.password)
        page.goto(f"{lab.url}/dashboard/studies/{study['id']}/")
        expect(page.locator("#steering")).to_contain_text("appears when the first session")
        for answers in (80, 160, 240):
            RemotePerson(study["link"]).finish()
            expect(page.locator("#steering .figures")).to_contain_text(f"Answers{answers}", timeout=20_000)
        assert page.locator(".embedding circle").count() == 80 and page.locator(".embedding image").count() > 5
        expect(page.locator("main")).to_contain_text("Its budget is spent")
        inspect(page, "study-adaptive")
        assert lab.query("SELECT count(*) FROM studies_playlist WHERE trials LIKE '%adaptive%'") == [(2,)]
