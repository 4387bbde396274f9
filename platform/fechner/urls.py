from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView

from experiments.studies.participation.page import take_part


def healthz(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return HttpResponse("ok\n", content_type="text/plain")


urlpatterns = [
    path("", login_not_required(RedirectView.as_view(pattern_name="overview"))),
    path("healthz", login_not_required(healthz)),
    path("s/<slug:slug>/", login_not_required(take_part), name="take-part"),
    path("dashboard/", include("fechner.dashboard.urls")),
    path("api/v1/", include("fechner.api.urls")),
]
