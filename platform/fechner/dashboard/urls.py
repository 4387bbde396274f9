from django.contrib.auth.views import LogoutView
from django.urls import path, register_converter
from django.urls.converters import IntConverter

from fechner.dashboard import (
    accounts,
    comparing,
    datasets,
    drafts,
    overview,
    paying,
    projects,
    recruiting,
    sessions,
    studies,
    sweeps,
)


class Key(IntConverter):
    """Short enough for any database's integers."""

    regex = "[0-9]{1,10}"


register_converter(Key, "key")
RUN = "sweeps/<key:pk>/runs/<str:dataset>/<str:model>/<str:arm>/<key:seed>/"
PAGES = {
    "": (overview.Overview, "overview"),
    "login/": (accounts.Login, "login"),
    "logout/": (LogoutView, "logout"),
    "account/": (accounts.Account, "account"),
    "accounts/": (accounts.Accounts, "accounts"),
    "projects/": (projects.Projects, "projects"),
    "projects/<key:pk>/": (projects.ProjectPage, "project"),
    "drafts/<key:pk>/": (drafts.Gallery, "studydraft"),
    "drafts/<key:pk>/design/": (drafts.Design, "draft-design"),
    "drafts/<key:pk>/preview/": (drafts.Preview, "draft-preview"),
    "drafts/<key:pk>/pictures/<key:position>": (drafts.DraftPicture, "draft-picture"),
    "drafts/<key:pk>/files/<str:name>": (drafts.DraftFile, "draft-file"),
    "studies/": (overview.Studies, "studies"),
    "studies/new/": (drafts.NewStudy, "new-study"),
    "studies/<key:pk>/": (studies.Watch, "study"),
    "studies/<key:pk>/images/": (studies.Images, "study-images"),
    "studies/<key:pk>/quality/": (studies.Quality, "study-quality"),
    "studies/<key:pk>/recruit/": (recruiting.Recruit, "study-recruit"),
    "studies/<key:pk>/pay/": (paying.Pay, "study-pay"),
    "studies/<key:pk>/data/": (studies.Data, "study-data"),
    "studies/<key:pk>/lists/<key:payout>": (paying.PayoutList, "payout-list"),
    "studies/<key:pk>/pictures/<key:position>": (studies.StudyPicture, "study-picture"),
    "studies/<key:pk>/files/<str:name>": (studies.StudyFile, "study-file"),
    "sessions/": (sessions.Sessions, "sessions"),
    "sessions/<key:pk>/": (sessions.SessionPage, "session"),
    "datasets/": (overview.Datasets, "datasets"),
    "datasets/import/": (datasets.Import, "import"),
    "datasets/<key:pk>/": (datasets.DatasetPage, "dataset"),
    "datasets/<key:pk>/picture": (datasets.DatasetPicture, "dataset-picture"),
    "datasets/<key:pk>/files/<str:name>": (datasets.DatasetFile, "dataset-file"),
    "sweeps/": (sweeps.Training, "training"),
    "sweeps/compare/": (comparing.Compare, "compare"),
    "sweeps/<key:pk>/": (sweeps.SweepPage, "sweep"),
    "sweeps/<key:pk>/files/<str:name>": (sweeps.SweepFile, "sweep-file"),
    RUN: (sweeps.RunPage, "run"),
    f"{RUN}files/<str:name>": (sweeps.RunPage, "run-file"),
}
urlpatterns = [path(route, view.as_view(), name=name) for route, (view, name) in PAGES.items()]  # type: ignore[attr-defined]
