"""The first page, and the lists of studies and datasets."""

from typing import Any

from django.db.models import Count, OuterRef, QuerySet, Subquery

from experiments.projects.access import projects_of, visible
from experiments.projects.models import Role
from experiments.studies.models import Session, Study
from experiments.studies.standing import standing_of
from fechner.dashboard.pages import Page
from training.runs.models import Dataset, StudyDraft, Sweep

NEWEST = 4


def studies_of(user: Any) -> QuerySet[Study]:
    return visible(user, Study).filter(pool_size__gt=0).select_related("project").order_by("-pk")


def datasets_of(user: Any) -> QuerySet[Dataset]:
    return visible(user, Dataset).select_related("project").defer("unused_rows", "recipe").order_by("-pk")


def sweeps_of(user: Any) -> QuerySet[Sweep]:
    return visible(user, Sweep).select_related("project").defer("plan", "summary").order_by("-pk")


class Listing(Page):
    @property
    def may_add(self) -> bool:
        return projects_of(self.user, Role.MEMBER).exists()

    def searched(self, rows: QuerySet[Any]) -> Any:
        return self.paged(rows.filter(name__icontains=self.asked("q")))

    def drafts(self) -> QuerySet[StudyDraft]:
        return visible(self.user, StudyDraft).filter(study=None).only("name", "status", "simulated").order_by("-pk")


class Overview(Listing):
    template, section, title = "overview", "overview", "Overview"

    def context(self) -> dict[str, Any]:
        return {
            "has_projects": projects_of(self.user).exists(),
            "studies": [(study, standing_of(study)) for study in studies_of(self.user)[:NEWEST]],
            "drafts": self.drafts()[:NEWEST],
            "datasets": datasets_of(self.user)[:NEWEST],
            "sweeps": sweeps_of(self.user)[:NEWEST],
        }


class Studies(Listing):
    template, section, title = "studies", "studies", "Studies"

    def context(self) -> dict[str, Any]:
        included = Session.objects.filter(study=OuterRef("pk"), included=True).values("study").annotate(n=Count("pk"))
        studies = studies_of(self.user).annotate(included=Subquery(included.values("n")))
        return {"rows": self.searched(studies), "drafts": self.drafts()[:50]}


class Datasets(Listing):
    template, section, title = "datasets", "datasets", "Datasets"

    def context(self) -> dict[str, Any]:
        return {"rows": self.searched(datasets_of(self.user))}
