"""What the dashboard's pages share: each record has a page of its own with buttons, and no edit form."""

from collections.abc import Callable
from typing import Any, ClassVar

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from unfold.admin import ModelAdmin

from experiments.datasets.errors import InputError


def page_of(record: Any) -> str:
    return reverse(f"admin:{record._meta.app_label}_{record._meta.model_name}_change", args=[record.pk])


class RecordPages(ModelAdmin):
    """A form on the page posts `do=NAME`, which calls the method `do_NAME`. A link to `files/NAME` calls `file`."""

    page_template: ClassVar[str]
    ordering = ["-pk"]
    list_per_page = 50
    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def page_context(self, request: HttpRequest, record: Any) -> dict[str, Any]:
        return {}

    def file(self, record: Any, name: str) -> HttpResponseBase:
        raise Http404

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}_file"
        view = self.admin_site.admin_view(lambda request, pk, name: self.file(self._record(request, pk), name))
        return [path("<int:pk>/files/<str:name>", view, name=name), *super().get_urls()]

    def _record(self, request: HttpRequest, object_id: str | int) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (record := self.get_object(request, str(object_id))) is None:
            raise Http404
        return record

    def render_page(self, request: HttpRequest, record: Any, **context: Any) -> HttpResponse:
        shared = {"title": str(record), "original": record, "may_change": self.has_change_permission(request)}
        return self.render_template(request, self.page_template, shared | self.page_context(request, record) | context)

    def render_template(self, request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
        request.current_app = self.admin_site.name
        return TemplateResponse(
            request, template, self.admin_site.each_context(request) | {"opts": self.opts} | context
        )

    def change_view(self, request: HttpRequest, object_id: str, *arguments: Any, **options: Any) -> HttpResponse:
        record = self._record(request, object_id)
        if request.method != "POST":
            return self.render_page(request, record)
        action: Callable[..., HttpResponse | None] | None = getattr(self, f"do_{request.POST.get('do')}", None)
        if action is None or not self.has_change_permission(request):
            raise PermissionDenied
        try:
            return action(request, record) or redirect(request.path)
        except InputError as error:
            messages.error(request, str(error))
            return redirect(request.path)
