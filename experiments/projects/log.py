"""Recording who paid, excluded, exported or erased."""

from experiments.projects.models import Deed

COMMAND_LINE = "the command line"
Kind = Deed.Kind


def log(project_id: int, who: object, kind: Deed.Kind, text: str) -> None:
    Deed.objects.create(project_id=project_id, who=str(who), kind=kind, text=text)
