"""The dashboard of a `serve` that stores a million trials, 5,000 sessions and 500 runs.

It times every page, counts its queries, follows events to a page in Chromium, and floods the same study with
answers while ten dashboards watch it and while none does. Give a folder to keep the data for the next time.
"""

import asyncio
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import httpx
import uvloop
from playwright.sync_api import sync_playwright
from websockets.asyncio.client import connect

sys.path.insert(0, str(Path(__file__).parents[2]))
from experiments.studies.glyphs import draw_alphabet
from tests.benchmarks.export import make_photos, shell
from tests.benchmarks.ingest import flood, megabytes
from tests.support.installation import Installation, descendants
from tests.support.programs import eventually
from tests.support.remote import RemotePerson

ROUNDS = 7
DASHBOARDS = 10
FILL = """
from pathlib import Path
from django.contrib.auth.models import User
from django.db import transaction
from fechner.operations.installation import open_installation
from tests.support.studies import age, make_study, Person
from training.engine.config import TrainSection
from training.runs.exports import queue_export
from training.runs.foreground import see_through
from training.runs.sweeps import queue_sweep
open_installation()
User.objects.create_superuser("admin")
levels = [dict(kind="blur", levels=[0, 1, 3, 5])]
design = dict(trials_per_participant=200, judgments_per_stimulus=260, practice_trials=1, practice_pass=0, reward=2)
large = make_study(Path("photos"), perturbations=levels, **design)
small = make_study(Path("glyphs"), trials_per_participant=20, reward=2)
for study, people in ((large, 5000), (small, 10)):
    for number in range(people):
        with transaction.atomic():
            age((person := Person(study, f"p{number}").consent()).session, minutes=10)
            while person.step["step"] != "end":
                answers = person.answers(right=number % 10 > 0)
                assert not any(person.send(answers[at : at + 100]).rejected for at in range(0, len(answers), 100))
                person.advance()
    see_through(dataset := queue_export(study))
for seeds in (100, 23, 2):
    train = TrainSection(models=["test_resnet"], pretrained=False, mode="head", image_size=32, epochs=10, seeds=seeds)
    see_through(queue_sweep(f"{seeds} seeds", dataset, 0, train))
"""
LOG_IN = """
from django.contrib.auth.models import User
from django.test import Client
client = Client(headers=dict(host="127.0.0.1"))
client.force_login(User.objects.get())
"""
COUNT_QUERIES = """
from django.db import connection
from django.test.utils import CaptureQueriesContext
for page in {pages!r}:
    with CaptureQueriesContext(connection) as queries:
        assert client.get("/dashboard/" + page, follow=True).status_code == 200, page
    print(len(queries))
"""
END_SESSIONS = """
from experiments.studies import endings
from experiments.studies.models import Response, Session, Study
Session.objects.filter(status="active").update(seen_at="2020-01-01 00:00Z")
Response.objects.filter(pk__gt=5011 * 10_000).update(received_at="2020-01-01 00:00Z")
endings.expire_idle(Study.objects.get(pk=1))
"""
TABS = ("", "images/", "quality/", "recruit/", "pay/", "data/")
# Each page of something large, with the same page of something small.
PAIRS = {
    **{f"studies/1/{tab}": f"studies/2/{tab}" for tab in TABS},
    "sessions/?study=1": "sessions/?study=2",
    "sessions/?dataset=1": "sessions/?dataset=2",
    "sessions/4000/": "sessions/5005/",
    "datasets/1/": "datasets/2/",
    "sweeps/1/": "sweeps/3/",
    "sweeps/1/runs/source/test_resnet/psi/99/": "sweeps/3/runs/source/test_resnet/psi/1/",
    "sweeps/compare/?sweep=1&sweep=2&sweep=3": "sweeps/compare/?sweep=3",
}
OTHERS = (
    *("", "studies/", "studies/new/", "studies/1/images/?page=200", "sessions/", "sessions/?page=100"),
    *("sessions/?q=p49", "datasets/", "datasets/import/", "sweeps/", "projects/", "projects/1/", "account/"),
    "accounts/",
)


def fill(lab):
    make_photos(lab.folder / "photos", 10_000)
    draw_alphabet(lab.folder / "glyphs", letters=8, drawings=10, seed=0)
    shell(lab, FILL)


def time_pages(lab, cookie):
    """The first visit, and the median of five more, in ms."""
    times = {}
    with httpx.Client(base_url=f"{lab.url}/dashboard/", cookies={"sessionid": cookie}, trust_env=False) as client:
        for page in (*OTHERS, *PAIRS):
            replies = [client.get(page, follow_redirects=True).raise_for_status() for _ in range(6)]
            first, *later = (1000 * sum(r.elapsed.total_seconds() for r in (*one.history, one)) for one in replies)
            times[page] = round(first), round(statistics.median(later))
    return times


def event_delays(lab, cookie, link):
    """Seconds from sending an answer to seeing it counted on the study's page."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, person, delays, rng = browser.new_page(), RemotePerson(link), [], random.Random(0)
        page.context.add_cookies([{"name": "sessionid", "value": cookie, "url": lab.url}])
        page.goto(f"{lab.url}/dashboard/studies/1/")
        person.post("answers", person.answers())  # the practice trial
        person.step = person.post("next", {})
        for count, answer in enumerate(person.answers()[:20], 2):
            time.sleep(rng.random())
            began = time.perf_counter()
            person.post("answers", [answer])
            page.wait_for_function(f"() => /\\b{count} answer/.test(document.querySelector('#at-work').innerText)")
            delays.append(time.perf_counter() - began)
        return delays


def finish(link):
    person = RemotePerson(link)
    while person.step["step"] != "end":
        answers = person.answers()
        for at in range(0, len(answers), 100):
            person.post("answers", answers[at : at + 100])
        person.step = person.post("next", {})


async def watched_flood(lab, cookie, link, dashboards):
    """Somebody also completes each second, which makes the worker sum the study up again for those who watch."""

    async def listen(socket):
        async for message in socket:
            heard.append(message)

    async def complete():
        while True:
            await asyncio.gather(asyncio.sleep(1), asyncio.to_thread(finish, link))

    async with AsyncExitStack() as stack:
        heard, tasks = [], [asyncio.create_task(complete())]
        for panel in ("standing", "insight") * dashboards:
            address, headers = f"ws://127.0.0.1:{lab.port}/dashboard/live/{panel}/1", {"cookie": f"sessionid={cookie}"}
            socket = await stack.enter_async_context(connect(address, origin=lab.url, additional_headers=headers))
            tasks.append(asyncio.create_task(listen(socket)))
        result = await flood(lab, link.split("/")[-2], seconds=6)
        assert not any(task.done() for task in tasks) and len(heard) >= 5 * dashboards and not result["lost"]
        for task in tasks:
            task.cancel()
        return result["trials_per_s"]


def measure(lab):
    cookie = shell(lab, LOG_IN + "print(client.cookies['sessionid'].value)").strip()
    ((slug,),) = lab.query("SELECT slug FROM studies_study WHERE id = 1")
    link = f"{lab.serve().url}/s/{slug}/"
    ((trials, sessions, runs),) = lab.query(
        "SELECT (SELECT count(*) FROM studies_response), (SELECT count(*) FROM studies_session), "
        "(SELECT count(*) FROM runs_event WHERE data ->> 'type' = 'finished')"
    )
    assert trials >= 10**6 and sessions >= 5000 and runs >= 500

    began = time.perf_counter()
    for study in (2, 1):
        httpx.get(f"{lab.url}/dashboard/studies/{study}/", cookies={"sessionid": cookie}, trust_env=False)
        eventually(partial(lab.query, "SELECT 1 FROM studies_insight WHERE study_id = ? AND made_at", study), 300)
    first_summary_s = time.perf_counter() - began
    times = time_pages(lab, cookie)
    pages = [*PAIRS, *PAIRS.values(), *OTHERS]
    queries = dict(zip(pages, map(int, shell(lab, LOG_IN + COUNT_QUERIES.format(pages=pages)).split()), strict=True))
    for page, (first, later) in times.items():
        print(f"{first:5} ms, then {later:4} ms; {queries[page]} queries ({queries.get(PAIRS.get(page))}) /{page}")

    delays, rates = event_delays(lab, cookie, link), {0: [], DASHBOARDS: []}
    for turn in range(ROUNDS):
        for dashboards in sorted(rates, reverse=turn % 2):
            shell(lab, END_SESSIONS)
            os.sync()
            rates[dashboards].append(round(uvloop.run(watched_flood(lab, cookie, link, dashboards))))
        print(rates, flush=True)
    alone, watched = map(statistics.median, rates.values())
    return {
        "first_summary_s": round(first_summary_s, 1),
        "slowest_first_visit_ms": max(first for first, _ in times.values()),
        "slowest_page_ms": max(later for _, later in times.values()),
        "most_queries": max(queries.values()),
        "most_extra_queries_when_large": max(queries[large] - queries[small] for large, small in PAIRS.items()),
        "event_median_s": round(statistics.median(delays), 2),
        "event_max_s": round(max(delays), 2),
        "trials_per_s": alone,
        "watched_trials_per_s": watched,
        "cost_of_watching": round(1 - watched / alone, 3),
        "web_and_worker_mb": megabytes([lab.process.pid, *descendants(lab.process.pid)]),
    }


def main():
    with tempfile.TemporaryDirectory() as filled, tempfile.TemporaryDirectory() as used:
        source = Installation(sys.argv[1] if sys.argv[1:] else filled)
        if not source.home.exists():
            fill(source)
        with Installation(used) as lab:
            shutil.copytree(source.home, lab.home)
            summary = measure(lab)
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
