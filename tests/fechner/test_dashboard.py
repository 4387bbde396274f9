import csv
import io
import json
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from experiments.datasets.importing.section import ResponsesSection
from experiments.datasets.importing.sources import open_sources
from experiments.payments.ledger import add_bonus
from experiments.payments.models import Listing
from experiments.studies.endings import withdraw
from experiments.studies.models import Session, Study
from experiments.studies.standing import standing_of
from fechner.dashboard.credentials import issue_token
from fechner.dashboard.files import LOG_TAIL_BYTES, sweep_file
from fechner.dashboard.import_forms import MappingForm
from fechner.dashboard.pages import page_of
from tests.support.downloads import downloaded
from tests.support.studies import Person, age, make_study
from training.engine.config import TrainSection
from training.runs import workers
from training.runs.erasure import carry_out_erasures
from training.runs.exports import queue_export
from training.runs.foreground import see_through
from training.runs.models import Dataset, Sweep, Worker
from training.runs.sweeps import queue_sweep

pytestmark = pytest.mark.django_db(transaction=True)
HOSTILE = "=1+1<script>alert(1)</script>"


@pytest.fixture
def records(glyphs):
    study = make_study(glyphs, reward=1.5)
    session = Person(study, HOSTILE).consent().finish()
    see_through(dataset := queue_export(study))
    return study, session, dataset, queue_sweep("sweep", dataset, 0, TrainSection(arms=["control"]))


def test_a_sweeps_socket_goes_on_from_a_cursor_and_needs_our_origin(site, admin_client, records, settings):
    address = f"{site.replace('http', 'ws')}/dashboard/live/sweep/{records[3].pk}"
    cookie = {"cookie": f"sessionid={admin_client.cookies['sessionid'].value}"}
    events = [records[3].events.create(data={"type": "activity", "done": done}) for done in range(3)]
    with connect(
        f"{address}?after={events[0].pk}", origin=settings.LOCAL_URL, additional_headers=cookie, proxy=None
    ) as socket:
        assert '"done": 0' not in (news := socket.recv(5)) and '"done": 1' in news and '"done": 2' in news
    with pytest.raises(InvalidStatus):
        connect(address, origin="https://example.org", additional_headers=cookie, proxy=None)


def test_failure_36_a_job_says_at_once_why_it_does_not_move(site, admin_client, records, settings):
    sweep, cookie = records[3], {"cookie": f"sessionid={admin_client.cookies['sessionid'].value}"}
    address = f"{site.replace('http', 'ws')}/dashboard/live/sweep/{sweep.pk}"
    with connect(address, origin=settings.LOCAL_URL, additional_headers=cookie, proxy=None) as socket:

        def hold_up():
            return json.loads(socket.recv(2))["hold_up"]

        assert "No worker is running" in hold_up()
        workers.beat()
        assert "A worker is taking it up" in hold_up()
        Sweep.objects.update(status="running", heartbeat_at=timezone.now() - timedelta(seconds=10))
        assert "gone silent" in hold_up()
    Worker.objects.update(seen_at=timezone.now() - timedelta(seconds=10))
    assert "No worker is running" in (page := admin_client.get("/dashboard/sweeps/").text) and ">silent<" in page
    refused = admin_client.post(page_of(make_study()), {"do": "export"}, follow=True)
    assert "nothing to export" in refused.text


def test_a_participants_id_stays_text(admin_client, records):
    study, session, *_ = records
    pages = [admin_client.get(at).text for at in (page_of(session), "/dashboard/sessions/", f"{page_of(study)}pay/")]
    roster = downloaded(admin_client.get(f"{page_of(study)}files/sessions.csv")).decode("utf-8-sig")
    assert not any("<script>alert" in page for page in pages) and "&lt;script&gt;alert" in pages[0]
    (row,) = csv.DictReader(io.StringIO(roster))
    assert (row["participant"], row["status"], float(row["owed"])) == (f"'{HOSTILE}", "complete", 1.5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"seeds": 0}, "greater than or equal to 1"),
        ({"models": "hf-hub:x/y"}, "such as &#x27;resnet18"),
        ({"models": "/etc/hostname"}, "such as &#x27;resnet18"),
        ({"models": "crnn-small", "pretrained": "on"}, "would leave random"),
        ({"arms": []}, "required"),
    ],
)
def test_the_launch_form_has_the_files_checks(admin_client, records, fields, message):
    form = {
        "do": "train",
        "models": "resnet18",
        "mode": "head",
        "seeds": 2,
        "batch_size": 8,
        "transfer_mode": "head",
        "arms": ["psi"],
    }
    assert message in admin_client.post(page_of(records[2]), form | fields).text
    assert Sweep.objects.count() == 1


def test_buttons_pause_limit_and_overrule(admin_client, records):
    study, session, *_ = records
    admin_client.post(page_of(study), {"do": "pause"})
    admin_client.post(page_of(study) + "recruit/", {"do": "limit", "limit": "7"})
    assert Study.objects.values_list("paused", "max_active_sessions").get() == (True, 7)
    exclusion = {"do": "overrule", "decision": "exclude"}
    assert "Give a reason" in admin_client.post(page_of(session), exclusion, follow=True).text
    assert "not included" in admin_client.post(page_of(session), exclusion | {"reason": "a pilot"}, follow=True).text


def test_paying_needs_a_worker_that_takes_exports(admin_client):
    Listing.objects.create(study=(study := make_study(reward=1.5)), remote_id="abc", places=1)
    for queue, is_warned in (("training", True), ("exports", False)):
        workers.beat([queue])
        assert ("nothing reaches Prolific" in admin_client.get(page_of(study) + "pay/").text) == is_warned


def test_a_bonus_that_is_on_no_list_can_be_taken_back(admin_client):
    session = Person(study := make_study()).consent().finish()
    admin_client.post(page_of(session), {"do": "bonus", "amount": "2", "reason": "a slip"})
    withdraw(session)
    assert "Take back unpaid bonuses" in admin_client.get(page_of(study) + "pay/").text


def test_the_mapping_form_keeps_every_value_of_a_column(tmp_path):
    (file := tmp_path / "trials.csv").write_text("block,image,response\n1,a,x\n2,b,x\n3,c,x\n")
    with open_sources(ResponsesSection(file=file, task="naming", where={"block": [1, 2]})) as (source,):
        form = MappingForm(source, {"where": MappingForm(source)["where"].value(), "answers": "x = cat"})
        assert form.is_valid()
    assert (form.section_keys()["where"], form.section_keys()["answers"]) == ({"block": ["1", "2"]}, {"x": "cat"})


def test_a_log_is_cut_to_its_end_without_a_copy(monkeypatch, settings, tmp_path):
    settings.SWEEPS, sweep = tmp_path, Sweep(key="key")
    sweep.folder.mkdir()
    (sweep.folder / "engine.log").write_text("early" + "." * LOG_TAIL_BYTES + "late")
    monkeypatch.delattr("experiments.hosting.storage.copy")
    assert sweep_file(sweep, "engine.log").text == "." * (LOG_TAIL_BYTES - 4) + "late"


def test_a_silent_session_is_shown(admin_client):
    person = Person(study := make_study()).consent()
    assert 'id="stalled">0<' in admin_client.get(page_of(study)).text
    age(person.session, seconds=70)
    assert 'id="stalled">1<' in admin_client.get(page_of(study)).text


def test_failure_35_page_api_and_export_agree_even_on_sessions_without_trials(admin_client, admin_user, glyphs):
    study = make_study(glyphs)
    finished, silent, _working = (Person(study).consent() for _ in range(3))
    finished.finish()
    age(silent.session, hours=1)
    roster = downloaded(admin_client.get(page_of(study) + "files/sessions.csv")).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(roster)))
    see_through(dataset := queue_export(study))

    assert (
        standing_of(study).sessions
        == {"complete": 1, "dropped_out": 1, "active": 1}
        == Counter(r["status"] for r in rows)
    )
    assert admin_client.get("/dashboard/sessions/").context["rows"].paginator.count == 3
    token = {"authorization": f"Bearer {issue_token(admin_user, 'test')}"}
    assert admin_client.get(f"/api/v1/studies/{study.pk}/sessions", headers=token).json()["count"] == 3
    assert (
        "3 consented (included: 1; still in progress, and left out: 1; unfinished session: 1)."
        in dataset.frozen.manifest.notes
    )
    assert sum(int(row["trials_stored"]) for row in rows) == dataset.frozen.manifest.trials == 6


def test_failure_34_an_unfinished_export_is_never_offered(admin_client, records):
    dataset = records[2]
    address = page_of(dataset) + "files/spreadsheet"
    assert downloaded(admin_client.get(address)).count(b"\r\n") == 1 + dataset.frozen.manifest.trials
    for status in ("queued", "running", "failed"):
        Dataset.objects.update(status=status)
        assert admin_client.get(address).status_code == 404 and "files/" not in admin_client.get(page_of(dataset)).text


def test_erasure_reaches_ids_exports_and_lists_the_models(admin_client, glyphs):
    study = make_study(glyphs)
    Person(study, "stays").consent().finish()
    see_through(before := queue_export(study))
    session = Person(study, "zz-leaves").consent().finish()
    see_through(holding := queue_export(study))
    sweep, folder = queue_sweep("trained", holding, 0, TrainSection(arms=["control"])), holding.frozen.folder

    add_bonus(study, study.sessions.filter(pk=session.pk), Decimal(1), "zz-leaves wrote in", "admin")
    assert "Nothing was erased" in admin_client.post(page_of(session), {"do": "erase"}, follow=True).text
    admin_client.post(page_of(session), {"do": "erase", "confirmation": "erase"})
    assert admin_client.get(page_of(holding) + "files/zip").status_code == 404
    carry_out_erasures()
    see_through(replacement := Dataset.objects.get(status="queued"))

    assert not folder.exists() and before.frozen.folder.exists() and Sweep.objects.get().status == "cancelled"
    assert (replacement.version, replacement.frozen.manifest.participants) == (3, 1)
    assert not replacement.frozen.has_participant(session.pseudonym) and not session.responses.exists()
    assert "zz-leaves" not in str([*Session.objects.values(), *session.entries.values()])
    assert admin_client.get("/dashboard/sessions/?q=zz-leaves").url == page_of(session)
    page = admin_client.get(page_of(session)).text
    assert page_of(holding) in page and page_of(sweep) in page and page_of(before) not in page
    assert "Its dataset was deleted" in admin_client.get(page_of(sweep)).text


def test_the_evaluation_form_has_the_files_checks_and_reads_no_path(admin_client, records):
    def post(**fields):
        form = {"kind": "geometry", "models": "test_resnet"} | fields
        return admin_client.post(
            page_of(records[2]), {"do": "evaluate"} | {f"evaluate-{k}": v for k, v in form.items()}
        )

    assert "such as &#x27;resnet18" in post(models="/etc/hostname").text
    assert "this key is required" in post(kind="rsa", rdm="/etc/hostname").text
    assert "needs 99 training images" in post(kind="few-shot", shots="1, 99").text
    assert Sweep.objects.count() == 1
    assert post().url == post().url == page_of(Sweep.objects.get(plan__train__models=[]))
