"""Making projects, and giving people roles in them."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db import transaction

from experiments.datasets.errors import InputError, suggestion
from experiments.projects.log import Kind, log
from experiments.projects.models import DEFAULT_PROJECT, Project, Role, default_project


def project_named(name: str | None) -> Project:
    if name in (None, DEFAULT_PROJECT):
        return default_project()
    if not (project := Project.objects.filter(name=name).first()):
        known = Project.objects.values_list("name", flat=True)
        raise InputError(f"--project: there is no project {name!r}; {suggestion(name or '', known)}")
    return project


@transaction.atomic
def found_project(project: Project, owner: Any) -> None:
    project.save()
    project.memberships.create(user=owner, role=Role.OWNER)
    log(project.pk, owner, Kind.MANAGED, "Made the project.")


@transaction.atomic
def set_role(project: Project, username: str, role: Role | None, by: Any) -> None:
    """None removes the person."""
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    user = get_user_model().objects.filter(username=username).first()
    if not user or (role and not user.is_active):
        raise InputError(f"There is no account named {username!r}. The server's administrator can make one.")
    owners = project.memberships.filter(role=Role.OWNER)
    if role != Role.OWNER and list(owners.values_list("user", flat=True)) == [user.pk]:
        raise InputError("A project needs an owner. Make somebody else one first.")
    if role:
        project.memberships.update_or_create(user=user, defaults={"role": role})
    else:
        project.memberships.filter(user=user).delete()
    log(project.pk, by, Kind.MANAGED, f"Made {user} {role.label.lower()}." if role else f"Removed {user}.")
