from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import F

from experiments.datasets.errors import InputError
from experiments.projects.members import found_project, set_role
from experiments.projects.models import Project, Role
from experiments.studies.models import Study
from fechner.dashboard.models import ApiToken, LoginAttempt
from fechner.dashboard.pages import page_of
from tests.support.studies import Person, make_study
from training.runs.exports import queue_export
from training.runs.foreground import see_through
from training.runs.models import Sweep

pytestmark = pytest.mark.django_db(transaction=True)


def test_guessing_a_password_is_throttled_without_locking_others_out(client):
    User.objects.create_user("ann", password="the right one")

    def log_in(password, address="192.0.2.1"):
        return client.post("/dashboard/login/", {"username": "ann", "password": password}, REMOTE_ADDR=address)

    assert all("correct username" in log_in("wrong").text for _ in range(5))
    assert "Too many attempts" in log_in("the right one").text
    assert log_in("the right one", "192.0.2.2").status_code == 302
    assert "ann" not in (stored := str(list(LoginAttempt.objects.values()))) and "192." not in stored
    LoginAttempt.objects.update(at=F("at") - timedelta(minutes=16))
    assert log_in("the right one").status_code == 302


def test_an_account_and_its_token_work_until_they_are_switched_off(admin_client, client):
    password = admin_client.post("/dashboard/accounts/", {"do": "create", "username": "ann"}).context["secret"]
    assert client.login(username="ann", password=password) and "in no project yet" in client.get("/dashboard/").text
    token = client.post("/dashboard/account/", {"do": "token", "name": "script"}).context["secret"]
    assert token not in str(list(ApiToken.objects.values()))

    def status():
        return client.get("/api/v1/projects", headers={"authorization": f"Bearer {token}"}).status_code

    for expected in (401, 200):
        admin_client.post("/dashboard/accounts/", {"do": "switch", "account": User.objects.get(username="ann").pk})
        assert status() == expected
    admin_client.post("/dashboard/account/", {"do": "revoke", "token": ApiToken.objects.get().pk})
    assert status() == 200
    client.post("/dashboard/account/", {"do": "revoke", "token": ApiToken.objects.get().pk})
    assert status() == 401


def test_a_project_keeps_an_owner():
    ann, _ = (User.objects.create_user(name) for name in ("ann", "bo"))
    found_project(project := Project(name="Faces"), ann)
    with pytest.raises(InputError, match="needs an owner"):
        set_role(project, "ann", None, ann)
    set_role(project, "bo", Role.OWNER, ann)
    set_role(project, "ann", None, ann)
    assert project.memberships.get().user.username == "bo"


def test_an_account_that_is_switched_off_can_be_removed_but_gets_no_role():
    ann, _ = (User.objects.create_user(name) for name in ("ann", "bo"))
    found_project(project := Project(name="Faces"), ann)
    set_role(project, "bo", Role.MEMBER, ann)
    User.objects.filter(username="bo").update(is_active=False)
    with pytest.raises(InputError, match="no account named"):
        set_role(project, "bo", Role.OWNER, ann)
    set_role(project, "bo", None, ann)
    assert project.memberships.get().user == ann


def test_the_log_says_who_excluded_exported_and_erased(admin_client, glyphs):
    study = make_study(glyphs)
    first, second = (Person(study).consent().finish() for _ in range(2))
    admin_client.post(page_of(first), {"do": "overrule", "decision": "exclude", "reason": "a pilot"})
    admin_client.post(page_of(study), {"do": "export"})
    admin_client.post(page_of(second), {"do": "erase", "confirmation": "erase"})
    deeds = study.project.deeds.order_by("pk").values_list("who", "kind")
    assert list(deeds) == [("admin", "excluded"), ("admin", "exported"), ("admin", "erased")]


def test_a_form_offers_no_dataset_of_another_project(admin_client, glyphs):
    datasets = []
    for name in ("one", "other"):
        Person(study := make_study(glyphs, project=Project.objects.create(name=name))).consent().finish()
        see_through(dataset := queue_export(study))
        datasets.append(dataset)
    form = {"do": "train", "models": "resnet18", "mode": "full", "seeds": 1, "transfer_mode": "head", "arms": "control"}
    refused = admin_client.post(page_of(datasets[0]), form | {"transfer_to": datasets[1].pk})
    assert "transfer_to" in refused.context["form"].errors and not Sweep.objects.exists()


def test_older_datasets_find_their_sessions_and_older_sweeps_their_scores(glyphs):
    study = make_study(glyphs)
    counted = Person(study).consent().finish()
    Person(study).consent()
    see_through(dataset := queue_export(study))
    sweep = Sweep.objects.create(project=study.project, dataset=dataset, plan={}, status="done")
    for seed, top1 in enumerate((0.5, 0.7)):
        run = {"dataset": "source", "model": "m", "arm": "psi", "seed": seed}
        sweep.events.create(data={"type": "finished", "run": run, "metrics": {"top1": top1}})
    dataset.sessions.clear()

    MigrationExecutor(connection).migrate([("runs", "0003_projects")])
    call_command("migrate", verbosity=0)
    assert list(dataset.sessions.all()) == [counted]
    assert Sweep.objects.get().summary["scores"] == [["source", "top1", "m", "psi", 0.6, pytest.approx(0.1)]]


def test_a_database_from_before_projects_keeps_its_studies_and_accounts():
    executor = MigrationExecutor(connection)
    before = [("projects", None), ("studies", "0002_generated_stimuli"), ("runs", "0001_initial")]
    executor.migrate(before)
    old = MigrationExecutor(connection).loader.project_state(before[1:]).apps
    study = old.get_model("studies", "Study").objects.create(name="old", seed=0, pool_size=1, codes={})
    dataset = old.get_model("runs", "Dataset").objects.create(name="old", study=study)
    old.get_model("runs", "Sweep").objects.create(name="old", dataset=dataset, plan={})
    User.objects.create_superuser("admin")
    User.objects.create_user("nobody", is_staff=True)
    User.objects.create_user("reader", is_staff=True).user_permissions.add(
        Permission.objects.get(codename="view_study")
    )

    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    lab = Project.objects.get(name="Lab")
    assert Study.objects.get().project == Sweep.objects.get().project == Sweep.objects.get().dataset.project == lab
    assert dict(lab.memberships.values_list("user__username", "role")) == {"admin": Role.OWNER, "reader": Role.VIEWER}
