"""What the dashboard's pages share. Every page about a record finds it through `RecordPage`, which checks the role."""

from collections.abc import Callable
from typing import Any, ClassVar

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views import View

from experiments.datasets.errors import InputError
from experiments.projects.access import find, projects_of, require
from experiments.projects.models import Project, Role

ROWS_PER_PAGE = 50


def page_of(record: Any) -> str:
    return reverse(record._meta.model_name, args=[record.pk])


class Form(forms.Form):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.label_suffix = ""

    def valid_data(self) -> dict[str, Any]:
        """For small forms, whose first problem is shown above the page."""
        for name, (problem, *_) in self.errors.items():
            raise InputError(f"{self[name].label}: {problem}" if name in self.fields else str(problem))
        return self.cleaned_data


class InProject(Form):
    """For making something. It offers the projects in which the user may."""

    project = forms.ModelChoiceField(Project.objects.none(), empty_label=None)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(*(request.POST, request.FILES) * (request.method == "POST"))
        field: Any = self.fields["project"]
        field.queryset = projects_of(request.user, Role.MEMBER).order_by("name")


class Page(View):
    """A form on the page posts `do=NAME`, which calls the method `do_NAME`."""

    template: ClassVar[str]
    section: ClassVar[str] = ""
    title = ""

    @property
    def user(self) -> Any:
        return self.request.user

    def context(self) -> dict[str, Any]:
        return {}

    def show(self, template: str = "", **context: Any) -> HttpResponse:
        own = context if template else self.context() | context
        return render(self.request, f"dashboard/{template or self.template}.html", {"page": self} | own)

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        return self.show()

    def post(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        action: Callable[[], HttpResponseBase | None] | None = getattr(self, f"do_{request.POST.get('do')}", None)
        if action is None:
            raise Http404
        try:
            return action() or redirect(request.path)
        except InputError as error:
            messages.error(request, str(error))
            return redirect(request.path)

    def tell(self, text: str) -> None:
        messages.success(self.request, text)

    def asked(self, name: str) -> str:
        """From the address's query."""
        return self.request.GET.get(name, "").replace("\0", "").strip()

    def posted(self, name: str) -> str:
        return self.request.POST.get(name, "").replace("\0", "").strip()

    def paged(self, rows: Any, size: int = ROWS_PER_PAGE) -> Any:
        return Paginator(rows, size).get_page(self.asked("page"))


def number(text: str) -> int:
    """0, which is no record's key, for anything else."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0


class RecordPage(Page):
    records: ClassVar[QuerySet[Any]]
    readers: ClassVar[Role] = Role.VIEWER
    writers: ClassVar[Role] = Role.MEMBER

    record: Any
    role: int

    def dispatch(self, request: HttpRequest, *arguments: Any, **address: Any) -> HttpResponseBase:
        self.record, self.role = find(request.user, self.records.all(), address["pk"], self.readers)
        if request.method not in ("GET", "HEAD"):
            require(self.role, self.writers)
        self.title = str(self.record)
        return super().dispatch(request, *arguments, **address)

    @property
    def is_member(self) -> bool:
        return self.role >= Role.MEMBER

    @property
    def is_owner(self) -> bool:
        return self.role >= Role.OWNER

    @property
    def project(self) -> Project:
        return self.record.project

    @property
    def is_simulated(self) -> bool:
        return getattr(self.record, "simulated", False)

    def confirm(
        self, question: str, button: str, facts: dict[str, Any], hidden: dict[str, Any], note: str
    ) -> HttpResponse:
        return self.show("confirm", question=question, button=button, facts=facts, hidden=hidden, note=note)
