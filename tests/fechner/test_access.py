"""Every route and socket, as somebody who should not reach it."""

import inspect
import re
import time
from contextlib import suppress
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import URLPattern, get_resolver
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from experiments.payments import ledger
from experiments.payments.dues import dues_of
from experiments.payments.models import Route
from experiments.projects.members import found_project
from experiments.projects.models import Deed, Project, Role
from experiments.studies.insight import refresh
from experiments.studies.models import Steering
from experiments.studies.participation.steps import Problem, report_problem
from fechner.api.urls import api
from fechner.dashboard import consumers
from fechner.dashboard.credentials import issue_token
from fechner.dashboard.pages import RecordPage
from fechner.dashboard.panels import PANELS
from tests.support.datasets import TINY
from tests.support.downloads import downloaded
from tests.support.studies import Person, make_study
from training.engine.config import TrainSection
from training.runs.drafts import clone
from training.runs.exports import queue_export
from training.runs.foreground import see_through
from training.runs.sweeps import queue_sweep

pytestmark = pytest.mark.django_db(transaction=True)
ID, NAME = "secretid", "secret-name"
PUBLIC = {"", "healthz", "metrics", "s/<slug:slug>/", "dashboard/login/"}
FILE_NAMES = {
    "drafts": ["experiment.toml"],
    "studies": ["sessions.csv", "experiment.zip"],
    "datasets": ["labels.csv", "spreadsheet"],
    "sweeps": ["report.html", "engine.log", "results.csv"],
    "runs": ["weights.zip"],
}
FOR_MEMBERS = re.compile(r"/(recruit|pay|design)/|/lists/|/(drafts|studies)/\d+/files/|/accounts/")


class World:
    """One project with a record of every kind, and people in and outside it."""

    def __init__(self, glyphs):
        self.people = {name: User.objects.create_user(name) for name in ("owner", "member", "viewer", "outsider")}
        found_project(project := Project(name=f"{NAME} project"), self.people["owner"])
        found_project(Project(name="another"), self.people["outsider"])
        project.memberships.create(user=self.people["member"], role=Role.MEMBER)
        project.memberships.create(user=self.people["viewer"], role=Role.VIEWER)
        study = make_study(glyphs, project=project, reward=1.0)
        type(study).objects.update(name=NAME, recruiter="prolific")
        session = Person(study, ID).consent().finish()
        report_problem(Person(study, f"{ID}2").consent().session, Problem(text=f"It failed at /s/?PROLIFIC_PID={ID}2"))
        study.refresh_from_db()
        refresh(study)
        see_through(draft := clone(study))
        see_through(dataset := queue_export(study))
        train = TrainSection.model_validate(TINY | {"arms": ["control"], "max_steps": 1})
        see_through(sweep := queue_sweep(NAME, dataset, 0, train))
        (payout,) = ledger.confirm(study, Route.APPROVAL, dues_of(study, Route.APPROVAL).digest, Decimal(0), "test")
        self.project, self.image = project, study.catalogue.stimuli[0].image
        self.records = {"projects": project, "drafts": draft, "studies": study, "sessions": session}
        self.records |= {"datasets": dataset, "sweeps": sweep}
        self.values = {"dataset": "source", "model": "test_resnet", "arm": "control", "seed": 0, "position": 0}
        self.values["payout"] = payout.pk

    def client(self, name):
        if not name:
            return Client()
        client = Client(headers={"authorization": f"Bearer {issue_token(self.people[name], 'test')}"})
        client.force_login(self.people[name])
        return client

    def addresses(self, route):
        kind = next((kind for kind in self.records if f"{kind}/" in route), None)
        for name in FILE_NAMES["runs" if "runs/" in route else kind] if "name>" in route else [""]:
            values = self.values | {"name": name, "pk": kind and self.records[kind].pk}
            path = re.sub(r"<(?:\w+:)?(\w+)>", lambda match, values=values: str(values[match[1]]), route)
            yield f"/{path}?name={self.image}&sweep={self.records['sweeps'].pk}&dataset={self.records['datasets'].pk}"


def routes(patterns=None, prefix=""):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(entry, URLPattern):
            yield prefix + str(entry.pattern), entry.callback
        else:
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))


def body_of(response):
    return (downloaded(response) if response.streaming else response.content).decode(errors="replace")


def walk_pages(world):
    clients = {name: world.client(name) for name in (None, *world.people)}
    pages = [(route, view) for route, view in routes() if route not in PUBLIC and not route.startswith("api/")]
    assert len(pages) > 30
    for route, view in pages:
        assert ("pk>" in route) == issubclass(view.view_class, RecordPage), route
        actions = [name[3:] for name, _ in inspect.getmembers(view.view_class) if name.startswith("do_")] or ["none"]
        for address in world.addresses(route):
            assert clients[None].get(address).url.startswith("/dashboard/login/"), address
            assert clients[None].post(address, {"do": actions[0]}).url.startswith("/dashboard/login/"), address
            if "get" not in view.view_class.http_method_names:
                continue
            outside, viewed, owned = (clients[name].get(address) for name in ("outsider", "viewer", "owner"))
            assert NAME not in (text := body_of(outside)) and ID not in text, address
            assert (outside.status_code == 404) == ("pk>" in route), address
            assert owned.status_code == (403 if "/accounts/" in address else 200), address
            assert viewed.status_code == (403 if FOR_MEMBERS.search(address) else 200), address
            assert ID not in body_of(viewed), address
        for action in actions if "pk>" in route else ():
            refused = [clients[name].post(address, {"do": action}).status_code for name in ("outsider", "viewer")]
            assert refused == [404, 403], (address, action)

    for name, finds in (("member", True), ("viewer", False), ("outsider", False)):
        assert (clients[name].get(f"/dashboard/sessions/?q={ID}").status_code == 302) == finds
    assert clients["member"].post(f"/dashboard/projects/{world.project.pk}/", {"do": "token"}).status_code == 403
    upload = {"do": "upload", "project": world.project.pk, "name": "x", "task": "naming", "format": "table"}
    for name, address in ((n, a) for n in ("viewer", "outsider") for a in ("studies/new/", "datasets/import/")):
        refused = clients[name].post(f"/dashboard/{address}", upload | {"images": SimpleUploadedFile("a.zip", b"a")})
        assert "project" in refused.context["form"].errors


def walk_api(world):
    clients = {name: world.client(name) for name in (None, *world.people)}
    (by_cookie := Client()).force_login(world.people["owner"])
    operations = [(path, method) for path, item in api.get_openapi_schema()["paths"].items() for method in item]
    assert len(operations) > 20
    assert {route for route, _ in routes() if route.startswith("api/")} - {
        re.sub(r"\{(pk|seed)\}", r"<int:\1>", path[1:]).replace("{", "<").replace("}", ">") for path, _ in operations
    } == {"api/v1/", "api/v1/docs", "api/v1/openapi.json"}
    assert {clients[None].get(f"/api/v1/{page}").status_code for page in ("docs", "openapi.json")} == {302}

    def call(client, method, address):
        if method == "get":
            return client.get(address)
        if "/studies?" in address:
            files = {name: SimpleUploadedFile(name, b"a") for name in ("images", "experiment")}
            return client.post(address, files | {"project": world.project.pk})
        body = {"include": False, "reason": "x"} if "verdict" in address else {"dataset": world.records["datasets"].pk}
        return client.post(address, body, content_type="application/json")

    for path, method in operations:
        for address in world.addresses(path[1:].replace("{", "<").replace("}", ">")):
            assert {call(client, method, address).status_code for client in (clients[None], by_cookie)} == {401}, (
                address
            )
            outside, viewed = (call(clients[name], method, address) for name in ("outsider", "viewer"))
            assert (outside.status_code == 404) == ("{pk}" in path or method == "post"), address
            assert viewed.status_code == (200 if method == "get" else 403), address
            assert NAME not in (text := body_of(outside)) and ID not in text + body_of(viewed), address
    assert ID in clients["member"].get(f"/api/v1/studies/{world.records['studies'].pk}/sessions").text


def walk_sockets(world, site, origin):
    keys = {"draft": "drafts", "dataset": "datasets", "sweep": "sweeps"}

    Steering.objects.create(study=world.records["studies"])

    def opened(kind, name):
        pk = world.people["viewer"].pk if kind == "queue" else world.records[keys.get(kind, "studies")].pk
        cookie = {"cookie": f"sessionid={world.client(name).cookies['sessionid'].value}"} if name else {}
        address = f"{site.replace('http', 'ws')}/dashboard/live/{kind}/{pk}"
        return connect(address, origin=origin, additional_headers=cookie, proxy=None)

    for kind in PANELS:
        for name in (None, "outsider", *["viewer"] * (kind == "payments")):
            with pytest.raises(InvalidStatus):
                opened(kind, name)
        with opened(kind, "member" if kind == "payments" else "viewer") as socket:
            assert ID not in socket.recv(5)

    with opened("standing", "viewer") as socket:
        assert "It failed at" in socket.recv(5)
        world.people["viewer"].memberships.all().delete()
        time.sleep(0.5)
        Person(world.records["studies"]).consent()
        with pytest.raises(ConnectionClosed), suppress(TimeoutError):
            socket.recv(3)


def test_nobody_reaches_another_project_and_viewers_see_no_recruiter_id(glyphs, site, settings, monkeypatch):
    monkeypatch.setattr(consumers, "ADMIT_EVERY_S", 0.1)
    world = World(glyphs)
    before = set(Deed.objects.all())
    walk_pages(world)
    walk_api(world)
    walk_sockets(world, site, settings.LOCAL_URL)
    assert {deed.kind for deed in set(Deed.objects.all()) - before} == {"exported"}
    assert ID not in str(list(Deed.objects.values()))
