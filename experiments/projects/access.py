"""The one place that decides what a user may reach. Pages, files, sockets and the API all ask here."""

from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404

from experiments.projects.models import Membership, Project, Role

Record = TypeVar("Record", bound=Model)


def projects_of(user: Any, least: Role = Role.VIEWER) -> QuerySet[Project]:
    """The server's administrators can read its disk, and so count as owners of all."""
    if not user.is_active:
        return Project.objects.none()
    if user.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(pk__in=Membership.objects.filter(user=user, role__gte=least).values("project"))


def role_in(user: Any, project_id: int) -> int:
    """0 for an outsider."""
    if not user.is_active or user.is_superuser:
        return Role.OWNER * user.is_active
    return Membership.objects.filter(user=user, project=project_id).values_list("role", flat=True).first() or 0


def visible(user: Any, model: type[Record], least: Role = Role.VIEWER) -> QuerySet[Record]:
    path = "pk" if model is Project else getattr(model, "path_to_project", "project")
    return model._default_manager.filter(**{f"{path}__in": projects_of(user, least).values("pk")})


def find(user: Any, records: type[Record] | QuerySet[Record], pk: int, least: Role = Role.VIEWER) -> tuple[Record, int]:
    """A record, and the user's role there. To an outsider it does not exist."""
    rows = records if isinstance(records, QuerySet) else records._default_manager.all()
    record: Any = rows.filter(pk=pk).first()
    if not (role := record and role_in(user, record.pk if isinstance(record, Project) else record.project_id)):
        raise Http404
    require(role, least)
    return record, role


def require(role: int, least: Role) -> None:
    if role < least:
        raise PermissionDenied(f"This needs the role of {least.label.lower()} in the project.")
