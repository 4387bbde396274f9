import csv
import io
from collections import Counter

import pytest
from django.contrib.auth.models import Permission
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from experiments.studies.models import Session, Study
from fechner.dashboard.pages import page_of
from tests.support.downloads import downloaded
from tests.support.studies import Person, age, make_study
from training.engine.config import TrainSection
from training.runs.erasure import carry_out_erasures
from training.runs.exports import queue_export
from training.runs.foreground import see_through
from training.runs.models import Dataset, Sweep
from training.runs.sweeps import queue_sweep

pytestmark = pytest.mark.django_db(transaction=True)
HOSTILE = "=1+1<script>alert(1)</script>"


@pytest.fixture
def records(glyphs):
    study = make_study(glyphs, reward=1.5)
    session = Person(study, HOSTILE).consent().finish()
    see_through(dataset := queue_export(study))
    return study, session, dataset, queue_sweep("sweep", dataset, 0, TrainSection(arms=["control"]))


def addresses(records):
    study, _, dataset, _ = records
    lists = [page_of(record).rsplit("/", 3)[0] + "/" for record in records]
    files = [
        page_of(study).replace("change/", "files/sessions.csv"),
        page_of(dataset).replace("change/", "files/labels.csv"),
    ]
    return [*map(page_of, records), *lists, *files]


def test_pages_need_a_login_and_a_permission(client, admin_client, django_user_model, records):
    assert {admin_client.get(address).status_code for address in ["/dashboard/", *addresses(records)]} == {200}
    for address in ["/dashboard/", *addresses(records)]:
        assert client.get(address).url.startswith("/dashboard/login/")
    client.force_login(user := django_user_model.objects.create_user("guest", is_staff=True))
    assert {client.get(address).status_code for address in addresses(records)} == {403}
    assert records[0].name not in client.get("/dashboard/").text

    user.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    assert {client.get(address).status_code for address in addresses(records)} == {200}
    assert client.post(page_of(records[0]), {"do": "pause"}).status_code == 403


def test_the_socket_needs_a_login_and_our_origin(site, admin_client, records, settings):
    address = f"{site.replace('http', 'ws')}/dashboard/sweeps/{records[3].pk}/events"
    cookie = {"cookie": f"sessionid={admin_client.cookies['sessionid'].value}"}
    events = [records[3].events.create(data={"type": "activity", "done": done}) for done in range(3)]
    with connect(
        f"{address}?after={events[0].pk}", origin=settings.LOCAL_URL, additional_headers=cookie, proxy=None
    ) as socket:
        assert '"done": 0' not in (news := socket.recv(5)) and '"done": 1' in news and '"done": 2' in news
    for origin, headers in ((settings.LOCAL_URL, {}), ("https://example.org", cookie)):
        with pytest.raises(InvalidStatus):
            connect(address, origin=origin, additional_headers=headers, proxy=None)


def test_a_participants_id_stays_text(admin_client, records):
    *pages, roster, _ = (admin_client.get(address) for address in addresses(records))
    pages, roster = [page.text for page in pages], downloaded(roster).decode("utf-8-sig")
    assert not any("<script>alert" in page for page in pages) and "&lt;script&gt;alert" in pages[1]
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
    admin_client.post(page_of(study), {"do": "limit", "limit": "7"})
    assert Study.objects.values_list("paused", "max_active_sessions").get() == (True, 7)
    exclusion = {"do": "overrule", "decision": "exclude"}
    assert "Give a reason" in admin_client.post(page_of(session), exclusion, follow=True).text
    assert "not included" in admin_client.post(page_of(session), exclusion | {"reason": "a pilot"}, follow=True).text


def test_a_silent_session_is_shown(admin_client):
    person = Person(study := make_study()).consent()
    assert 'id="stalled">0<' in admin_client.get(page_of(study)).text
    age(person.session, seconds=70)
    assert 'id="stalled">1<' in admin_client.get(page_of(study)).text


def test_failure_35_page_list_and_export_agree_even_on_sessions_without_trials(admin_client, glyphs):
    study = make_study(glyphs)
    finished, silent, _working = (Person(study).consent() for _ in range(3))
    finished.finish()
    age(silent.session, hours=1)
    page = admin_client.get(page_of(study))
    roster = downloaded(admin_client.get(page_of(study).replace("change/", "files/sessions.csv"))).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(roster)))
    see_through(dataset := queue_export(study))

    assert (
        page.context["standing"].sessions
        == {"complete": 1, "dropped_out": 1, "active": 1}
        == Counter(r["status"] for r in rows)
    )
    assert admin_client.get("/dashboard/studies/session/").context["cl"].result_count == 3
    assert (
        "3 consented (included: 1; still in progress, and left out: 1; unfinished session: 1)."
        in dataset.frozen.manifest.notes
    )
    assert sum(int(row["trials_stored"]) for row in rows) == dataset.frozen.manifest.trials == 6


def test_failure_34_an_unfinished_export_is_never_offered(admin_client, records):
    dataset = records[2]
    address = page_of(dataset).replace("change/", "files/spreadsheet")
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

    assert "Nothing was erased" in admin_client.post(page_of(session), {"do": "erase"}, follow=True).text
    admin_client.post(page_of(session), {"do": "erase", "confirmation": "erase"})
    assert admin_client.get(page_of(holding).replace("change/", "files/zip")).status_code == 404
    carry_out_erasures()
    see_through(replacement := Dataset.objects.get(status="queued"))

    assert not folder.exists() and before.frozen.folder.exists() and Sweep.objects.get().status == "cancelled"
    assert (replacement.version, replacement.frozen.manifest.participants) == (3, 1)
    assert not replacement.frozen.has_participant(session.pseudonym) and not session.responses.exists()
    assert "zz-leaves" not in str(list(Session.objects.values()))
    assert page_of(session) in admin_client.get("/dashboard/studies/session/?q=zz-leaves").text
    page = admin_client.get(page_of(session)).text
    assert page_of(holding) in page and page_of(sweep) in page and page_of(before) not in page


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
