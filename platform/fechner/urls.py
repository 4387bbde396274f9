from django.contrib.auth.decorators import login_not_required
from django.urls import include, path
from django.views.generic import RedirectView

from experiments.studies.participation.page import take_part
from fechner.operations.monitoring import healthz, metrics

handler500 = "fechner.responses.server_error"
urlpatterns = [
    path("", login_not_required(RedirectView.as_view(pattern_name="overview"))),
    path("healthz", login_not_required(healthz)),
    path("metrics", login_not_required(metrics)),
    path("s/<slug:slug>/", login_not_required(take_part), name="take-part"),
    path("dashboard/", include("fechner.dashboard.urls")),
    path("api/v1/", include("fechner.api.urls")),
]
