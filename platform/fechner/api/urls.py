from typing import Any

from django.contrib.auth.decorators import login_not_required, login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import path
from ninja import NinjaAPI
from ninja.security import HttpBearer
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.sections import describe
from fechner.api import studies, training
from fechner.dashboard.credentials import user_with


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Any:
        return user_with(token)


def _for_any_account(view: Any) -> Any:
    """Browsers bring a login, and generators of clients a token."""
    return lambda request, **given: (view if Token()(request) else login_required(view))(request, **given)


api = NinjaAPI(
    title="Fechner",
    version="1",
    description="Make a token on your account's page, and send it as `Authorization: Bearer TOKEN`. It has your roles.",
    auth=Token(),
    docs_decorator=_for_any_account,
)
api.add_router("", studies.router)
api.add_router("/datasets", training.datasets)
api.add_router("/sweeps", training.sweeps)


def _answer_with(kind: type[Exception], status: int, words: Any = str) -> None:
    def handler(request: HttpRequest, error: Any) -> HttpResponse:
        return api.create_response(request, {"detail": words(error)}, status=status)

    api.add_exception_handler(kind, handler)


_answer_with(InputError, 400)
_answer_with(ValidationError, 422, describe)
_answer_with(PermissionDenied, 403)

urlpatterns = [path("", routes := api.urls)]
# A token takes the place of a login here.
for route in routes[0]:
    login_not_required(route.callback)  # type: ignore[type-var]
