"""What strangers, and accounts that mean harm, cannot do."""

import logging
import pickle

import httpx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from experiments.datasets.errors import InputError
from experiments.hosting.rates import Allowance, network_of
from experiments.hosting.redaction import RedactingFormatter
from experiments.studies.models import Session
from experiments.studies.participation import limits
from fechner import gate
from fechner.dashboard.credentials import issue_token
from tests.support.remote import DEVICE
from tests.support.studies import Person, make_study
from training.engine.checkpoint import Checkpoint
from training.engine.config import TrainSection
from training.engine.models.catalogue import find_architecture


@pytest.fixture
def client(site):
    with httpx.Client(base_url=site, trust_env=False) as client:
        yield client


@pytest.fixture
def tight(monkeypatch, transactional_db):
    """A client of the web application with small allowances. A proxy on this machine says where it comes from."""
    from starlette.testclient import TestClient

    from fechner.asgi import new_application

    monkeypatch.setattr(limits, "REQUESTS_OF_A_SESSION", (3, 0))
    monkeypatch.setattr(limits, "NEWCOMERS_OF_AN_ADDRESS", (2, 0))
    monkeypatch.setattr(gate, "REQUESTS_OF_AN_ADDRESS", (2, 0))
    application = new_application()
    return lambda address: TestClient(application, "http://localhost", client=(address, 1))


def arrival(study, name):
    return {"study": study.slug, "participant": name, "device": DEVICE, "consent": study.task.consent_version}


def test_limits_stop_one_address_or_session_and_no_other(tight):
    study, crowded, other = make_study(), tight("203.0.113.1"), tight("203.0.113.2")
    first, second, third = (crowded.post("/api/participant/enter", json=arrival(study, name)) for name in "abc")
    # Without our header, the browser keeps its answers and tries again.
    assert third.status_code == 429 and "x-fechner" not in third.headers and Session.objects.count() == 2
    assert crowded.post("/api/participant/enter", json=arrival(study, "a")).status_code == 200
    assert other.post("/api/participant/enter", json=arrival(study, "c")).status_code == 200
    assert [crowded.get("/healthz").status_code for _ in range(3)] == [200, 200, 429]

    def go_on(step):
        return crowded.post("/api/participant/next", headers={"authorization": f"Bearer {step.json()['token']}"})

    assert [go_on(first).status_code for _ in range(4)] == [200, 200, 200, 429] and go_on(second).status_code == 200


def test_a_lecture_hall_behind_one_address_trips_no_limit(client):
    study = make_study(trials_per_participant=2, judgments_per_stimulus=20)
    client.headers["x-forwarded-for"] = "203.0.113.9"
    for seat in range(300):
        assert client.get("/static/participant/dom.js").status_code == 200
        assert "token" in client.post("/api/participant/enter", json=arrival(study, f"seat-{seat}")).json()


@given(st.integers(1, 20), st.floats(0, 50), st.lists(st.floats(0, 1), max_size=200))
def test_an_allowance_grants_its_burst_and_never_more_than_its_rate(burst, per_s, pauses):
    allowance, granted, now = Allowance(burst, per_s), [], 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("experiments.hosting.rates.time", type("Clock", (), {"monotonic": lambda: now}))
        for pause in pauses:
            now += pause
            granted.append(allowance.take("key"))
    assert all(granted[:burst]) and sum(granted) <= burst + per_s * now + 1e-6


def test_an_ipv6_network_counts_as_one_address():
    assert network_of("2001:db8::1") == network_of("2001:db8::ffff:2") != network_of("2001:db8:0:1::1")
    assert network_of("::ffff:203.0.113.1") == "203.0.113.1" and network_of("::1") == ""


def test_only_an_account_may_send_a_large_body(client, admin_user, monkeypatch):
    monkeypatch.setattr(gate, "STRANGERS_BYTES", 1000)
    monkeypatch.setattr(gate, "ACCOUNTS_BYTES", 3000)
    account = {"authorization": f"Bearer {issue_token(admin_user, 'test')}"}
    for headers, size, status in (({}, 900, 401), ({}, 2000, 413), (account, 2000, 400), (account, 4000, 413)):
        for content in (b"x" * size, iter([b"x" * size])):  # with its length stated, and without
            assert client.post("/api/v1/sweeps", content=content, headers=headers).status_code == status


def test_pages_allow_no_foreign_or_inline_code_and_metrics_need_a_token(client, admin_user):
    for page in ("/dashboard/login/", "/nothing", f"/s/{make_study().slug}/"):
        policy = client.get(page).headers["content-security-policy"]
        assert "default-src" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert client.get("/metrics").status_code == 401
    Person(make_study()).consent().finish()
    figures = client.get("/metrics", headers={"authorization": f"Bearer {issue_token(admin_user, 'test')}"}).text
    assert "fechner_answers 6.0" in figures and 'fechner_sessions{status="complete"} 1.0' in figures


def test_logs_hide_secrets_tokens_and_recruiter_ids(db, settings, admin_user):
    settings.DATABASE_URL = "postgresql://lab:hunter2%21-long@host/lab"
    token = Person(make_study()).consent().token
    secrets = [settings.SECRET_KEY, token, issue_token(admin_user, "test"), "hunter2!-long", "eyJhb.eyJpc.c2ln"]
    hidden = [*((secret, secret) for secret in secrets), ("redis://:pw@host", "pw"), ("/s/abc/?PID=5f3a", "5f3a")]
    hidden += [("DETAIL:  Key (study_id, participant)=(1, 5f3a) already exists.", "5f3a")]
    for text, secret in hidden:
        record = logging.makeLogRecord({"msg": "Failed", "exc_info": (ValueError, ValueError(f"at {text} here"), None)})
        assert secret not in (line := RedactingFormatter().format(record)) and "ValueError: at " in line


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("save", [torch.save, lambda bomb, path: path.write_bytes(pickle.dumps(bomb, 2))])
def test_no_checkpoint_runs_code(tmp_path, save):
    save({"step": Bomb(tmp_path / "exploded")}, file := tmp_path / "weights.pth")
    with pytest.raises(InputError, match="was not opened"):
        Checkpoint(file).read()
    given = {"models": [{"checkpoint": file.name, "architecture": "test_resnet"}]}
    train = TrainSection.model_validate(given, context={"folder": tmp_path})
    with pytest.raises(InputError, match="not a file of plain weights"):
        find_architecture(train.models[0], train, reads_text=False).build(pretrained=True)
    assert not (tmp_path / "exploded").exists()


def test_a_models_own_code_is_never_run(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "own.py").write_text(f"open({str(tmp_path / 'exploded')!r}, 'w')")
    (folder / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    given = {"models": [{"checkpoint": "model", "architecture": "trocr"}]}
    train = TrainSection.model_validate(given, context={"folder": tmp_path})
    with pytest.raises(InputError, match="custom code"):
        find_architecture(train.models[0], train, reads_text=True)
    assert not (tmp_path / "exploded").exists()
