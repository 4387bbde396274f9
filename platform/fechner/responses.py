"""What every page gets: a content security policy, and a useful answer while the database or the bucket is away."""

import errno
import sys
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from experiments.hosting.outages import OUTAGES

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
TRY_AGAIN_S = 3
View = Callable[[HttpRequest], HttpResponse]


def content_security(view: View) -> View:
    """Middleware. The participant's page and the report bring policies of their own."""

    def secured(request: HttpRequest) -> HttpResponse:
        response = view(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return secured


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    is_full = getattr(error, "errno", None) == errno.ENOSPC or "disk is full" in str(error)
    will_pass = is_full or isinstance(error, OUTAGES)
    context = {"is_full": is_full, "will_pass": will_pass, "reloads": will_pass and request.method == "GET"}
    headers = {"Refresh": TRY_AGAIN_S, "Retry-After": TRY_AGAIN_S} if context["reloads"] else {}
    return HttpResponse(render_to_string("500.html", context), status=503 if will_pass else 500, headers=headers)
