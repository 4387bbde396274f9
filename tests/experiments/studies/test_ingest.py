import asyncio
import json

import httpx
import pytest
from django.db import OperationalError
from hypothesis import given
from hypothesis import strategies as st

from experiments.studies.models import Response
from experiments.studies.participation import ingest, writer
from experiments.studies.participation.tokens import bearer_of, issue
from tests.support.studies import Person, make_study

junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["timed_out", "frame_ms", "pastes", "x"]), inner)
    ),
    max_leaves=4,
)


@pytest.fixture
def post(site):
    with httpx.Client(base_url=f"{site}/api/participant/", trust_env=False) as client:

        def send(token, body, route="answers"):
            content = body if isinstance(body, bytes) else json.dumps(body)
            return client.post(route, content=content, headers={"authorization": f"Bearer {token}"})

        yield send


def test_repeats_are_acknowledged_and_stored_once(post):
    person = Person(make_study()).consent()
    answers = person.answers()
    for batch in (answers[:3], answers[1:] + answers[-1:], answers):
        reply = post(person.token, batch)
        assert (reply.status_code, reply.json()["stored"]) == (200, [answer["trial"] for answer in batch])
    assert list(person.session.responses.values_list("rt_ms", flat=True)) == [answer["rt_ms"] for answer in answers]


def test_the_first_answer_stands(post):
    person = Person(make_study()).consent()
    post(person.token, first := person.answers()[:1])
    assert post(person.token, person.answers(right=False)[:1]).status_code == 409
    assert Response.objects.get().response == first[0]["response"]


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ({"rt_ms": float("nan")}, 422, "rt_ms"),
        ({"rt_ms": -1}, 422, "rt_ms"),
        ({"rt_ms": None}, 422, "timed out"),
        ({"rt_ms": "500"}, 422, "rt_ms"),
        ({"response": "sa\0me"}, 422, "response"),
        ({"response": "\ud800"}, 422, "response"),
        ({"response": "x" * 2001}, 422, "2000 characters"),
        ({"response": "maybe"}, 422, "not one of this trial's choices"),
        ({"rt_ms": None, "response": "", "evidence": {"timed_out": True}}, 422, "no deadline"),
        ({"evidence": {"frame_ms": float("inf")}}, 422, "evidence.frame_ms"),
        ({"\ud800": 1}, 422, ""),
        ({"trial": 10**30}, 422, "trial"),
        ({"trial": 7}, 403, "does not belong"),
    ],
)
def test_a_bad_answer_gets_a_4xx_and_harms_no_other(post, fault, status, message):
    person = Person(make_study()).consent()
    first, second, third, *_ = person.answers()
    reply = post(person.token, [first, second | fault, third])
    assert reply.status_code == status
    assert message in reply.json()["rejected"][0]["error"]
    assert reply.json()["stored"] == [first["trial"], third["trial"]] == [row.pk for row in person.session.responses]


def test_nobody_answers_for_somebody_else(post):
    study = make_study()
    ann, bob = Person(study).consent(), Person(study).consent()
    assert post(ann.token, bob.answers()).status_code == 403
    ghost = bob.session
    ghost.nonce = "0" * 16  # the same id in another database
    for token in ("x", bob.token[:-2], bob.step["pictures"], issue(ghost)):
        assert post(token, bob.answers()).status_code == 401
    assert not Response.objects.exists()


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe\x00", b"[" * 100_000, b"{}", b"[]", b"[1, null]"], ids=range(7))
def test_malformed_bodies_get_a_4xx_on_every_route(post, body):
    person = Person(make_study()).consent()
    for route in ("answers", "enter", "questionnaire", "problem", "leave"):
        assert post(person.token, body, route).status_code in (400, 422)


def test_failure_4_long_sessions_save_in_batches_and_an_oversize_request_blocks_nothing(post):
    person = Person(make_study(task="transcription", trials_per_participant=2000, judgments_per_stimulus=25)).consent()
    answers = person.answers()
    for oversize in (answers[:101], [answers[0] | {"response": "x" * 4_000_000}]):
        reply = post(person.token, oversize)
        assert reply.status_code == 413 and "at most" in reply.json()["error"]
    assert not Response.objects.exists()
    assert {post(person.token, answers[at : at + 100]).status_code for at in range(0, 2000, 100)} == {200}
    assert post(person.token, {}, "next").json()["status"] == "complete"
    assert Response.objects.count() == 2000


def test_a_failed_commit_is_not_acknowledged(post, monkeypatch):
    def insert_then_fail(answers, insert=ingest._insert):
        insert(answers)
        raise OperationalError("disk full")

    person = Person(make_study()).consent()
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "_insert", insert_then_fail)
        assert post(person.token, person.answers()).status_code == 503
    assert not Response.objects.exists()
    assert post(person.token, person.answers()).status_code == 200


def test_requests_that_arrive_together_share_commits(site, monkeypatch):
    commits = []
    monkeypatch.setattr(writer, "store", lambda batch: (commits.append(len(batch)), ingest.store(batch)))
    person = Person(make_study(trials_per_participant=50)).consent()
    submissions = [ingest.parse_submission(bearer_of(person.token), [answer]) for answer in person.answers()]

    async def all_at_once():
        shared = writer.Writer()
        await asyncio.gather(*map(shared.commit, submissions))
        await shared.close()

    asyncio.run(all_at_once())
    assert commits == [50] and Response.objects.count() == 50


@pytest.mark.django_db
def test_whatever_is_acknowledged_is_stored_exactly():
    study = make_study(task="transcription", judgments_per_stimulus=100)

    @given(
        st.lists(
            st.dictionaries(st.sampled_from(["trial", "response", "rt_ms", "evidence"]), junk, max_size=2),
            min_size=6,
            max_size=6,
        )
    )
    def check(faults):
        person = Person(study).consent()
        sent = [answer | fault for answer, fault in zip(person.answers(), faults, strict=True)]
        submission = person.send(sent)
        assert len(submission.stored) + len(submission.rejected) == 6
        assert all(
            answer["trial"] in submission.stored for answer, fault in zip(sent, faults, strict=True) if not fault
        )
        acknowledged = {(a["trial"], a["response"], a["rt_ms"]) for a in sent if a["trial"] in submission.stored}
        assert set(person.session.responses.values_list("pk", "response", "rt_ms")) == acknowledged

    check()
