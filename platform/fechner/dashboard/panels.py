"""Parts of pages that a socket keeps current. All who watch one share it, so none may hold a recruiter ID."""

from collections import Counter
from typing import Any, ClassVar

from django.contrib.auth.models import User
from django.db.models import Count, Func, Subquery
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.utils import timezone

from experiments.datasets.sections import fingerprint
from experiments.payments.models import Entry, Listing, Payout
from experiments.projects.access import find, visible
from experiments.projects.models import Role
from experiments.studies import pool
from experiments.studies.endings import responses_of_each, with_last_activity
from experiments.studies.estimate import LEAST_HOURLY
from experiments.studies.insight import ask_for_insight
from experiments.studies.models import Session, Steering, Study
from experiments.studies.standing import STALLED_AFTER, Standing, standing_of
from fechner.dashboard import charts, embedding_map
from training.runs import workers
from training.runs.erasure import awaits_erasure
from training.runs.models import Dataset, Event, Job, StudyDraft, Sweep, Worker

LISTED = 8
RECENT_PROBLEMS = 200
LEVEL_NAMES = {"blur": "Blur (SD in pixels)", "noise": "Noise (SD)", "contrast": "Contrast (share left)"}


class Panel:
    """A reading has `html` to show, or a `version` whose change makes the page load again, or both."""

    model: ClassVar[Any] = Study
    readers: ClassVar[Role] = Role.VIEWER
    template: ClassVar[str] = ""

    def __init__(self, pk: int) -> None:
        self.pk = pk

    def admit(self, user: Any) -> None:
        """Raises Http404 or PermissionDenied."""
        find(user, self.model.objects.only("project"), self.pk, self.readers)

    def context(self) -> dict[str, Any]:
        return {}

    def html(self) -> str:
        return render_to_string(f"dashboard/parts/{self.template}.html", self.context())

    def read(self) -> dict[str, Any]:
        return {"html": self.html()}


class StandingPanel(Panel):
    template = "standing"
    _earlier: Standing | None = None

    def context(self) -> dict[str, Any]:
        study = Study.objects.get(pk=self.pk)
        standing = self._earlier = standing_of(study, self._earlier)
        # The silent come first, since they may need help.
        active = with_last_activity(pool.active_sessions(study)).order_by("last_activity")  # type: ignore[misc]
        quietest = dict(active.values_list("pk", "last_activity")[:LISTED])  # type: ignore[misc]
        stored = Subquery(responses_of_each().annotate(count=Func("pk", function="COUNT")).values("count"))
        answers = Session.objects.filter(pk__in=quietest).order_by("pk").values_list("pk", stored)
        troubled = study.sessions.exclude(problems=[]).order_by("-pk").values_list("pk", "problems")[:RECENT_PROBLEMS]
        problems = [(text, pk) for pk, texts in troubled for text in texts]
        latest = dict(reversed(problems))
        return {
            "study": study,
            "standing": standing,
            "statuses": [
                (status, standing.sessions[status]) for status in Session.Status if status in standing.sessions
            ],
            "at_work": [(pk, count, (timezone.now() - quietest[pk]) // STALLED_AFTER) for pk, count in answers],
            "problems": [(text, n, latest[text]) for text, n in Counter(t for t, _ in problems).most_common(LISTED)],
        }


class CostlyPanel(Panel):
    """It is drawn again only when its state has changed."""

    _earlier: tuple[Any, dict[str, Any]] = (None, {})

    def state(self) -> Any:
        raise NotImplementedError

    def read(self) -> dict[str, Any]:
        if (state := (self.state(), workers.exporting().exists())) != self._earlier[0]:
            self._earlier = state, super().read()
        return self._earlier[1]


class InsightPanel(CostlyPanel):
    template = "insight"

    def context(self) -> dict[str, Any]:
        study = Study.objects.select_related("project").get(pk=self.pk)
        insight = ask_for_insight(study)
        summary, drawn = insight.summary, {}
        if summary.get("coverage"):
            drawn["Coverage"] = charts.histogram(summary["coverage"], "Judgments of an image", "Images", centred=True)
        if summary.get("rts"):
            drawn["Reaction times"] = charts.histogram(summary["rts"], "RT (ms)", "Trials")
        for kind in dict.fromkeys(curve["perturbation"] for curve in summary.get("curves", ())):
            series = {
                _curve_name(curve): list(zip(curve["levels"], curve["accuracy"], strict=True))
                for curve in summary["curves"]
                if curve["perturbation"] == kind
            }
            drawn[f"Accuracy by {kind}"] = charts.lines(series, LEVEL_NAMES[kind], "Share right", up_to=(0, 1))
        return {
            "study": study,
            "summary": summary,
            "charts": drawn,
            "has_no_worker": insight.revision != study.revision and not workers.exporting().exists(),
            "least_hourly": LEAST_HOURLY.get(study.project.currency),
        }

    def state(self) -> Any:
        return Study.objects.filter(pk=self.pk).values_list("revision", "insight__made_at").get()


def _curve_name(curve: dict[str, Any]) -> str:
    threshold = f"threshold {curve['threshold']:.3g}" if curve["threshold"] is not None else "no threshold yet"
    return ", ".join(filter(None, [curve["condition"], f"chance {curve['chance']:.2g}", threshold]))


class SteeringPanel(CostlyPanel):
    template = "steering"

    def context(self) -> dict[str, Any]:
        steering = get_object_or_404(Steering.objects.select_related("study").defer("features"), pk=self.pk)
        study, task = steering.study, steering.study.task
        chance = 1 / len(task.choices(study.practice_bank[0]))
        return {
            "study": study,
            "steering": steering,
            "model": task.features_from,
            "chance": 100 * chance,
            "has_no_worker": not (study.simulated or workers.exporting().exists()),
            **embedding_map.accuracy_so_far(steering.history, chance),
            **embedding_map.laid_out(steering.map),
        }

    def state(self) -> Any:
        return Steering.objects.values_list("revision", "wants_features").get(pk=self.pk)


class FreshInsight(Panel):
    """For pages that wait for a summary which is behind the study."""

    def read(self) -> dict[str, Any]:
        return {"version": str(ask_for_insight(Study.objects.get(pk=self.pk)).revision)}


class Payments(Panel):
    readers = Role.MEMBER

    def read(self) -> dict[str, Any]:
        listing = Listing.objects.filter(study=self.pk).values_list("status", "places", "error")
        submissions = (
            listing.values_list("submissions__status").annotate(n=Count("submissions")).order_by("submissions__status")
        )
        payouts = Payout.objects.filter(study=self.pk).values_list("state").annotate(Count("pk")).order_by("state")
        entries = (
            Entry.objects.filter(session__study=self.pk).values_list("state").annotate(Count("pk")).order_by("state")
        )
        return {"version": fingerprint(*map(list, (listing, submissions, payouts, entries)))}


class JobPanel(Panel):
    template = "job"

    def _job(self) -> Job:
        return self.model.objects.only("status", "activity", "heartbeat_at").get(pk=self.pk)

    def version(self, job: Any) -> str:
        return str(job.is_over)

    def read(self) -> dict[str, Any]:
        job = self._job()
        html = render_to_string("dashboard/parts/job.html", {"job": job, "hold_up": workers.hold_up(job)})
        return {"html": html, "version": self.version(job)}


class DraftJob(JobPanel):
    model = StudyDraft


class DatasetJob(JobPanel):
    model = Dataset

    def version(self, job: Any) -> str:
        return f"{job.is_over and job.status} {awaits_erasure(job)}"


class SweepState(Panel):
    """Its socket also sends the events after each page's cursor."""

    model = Sweep

    def read(self) -> dict[str, Any]:
        sweep = Sweep.objects.defer("plan", "summary").get(pk=self.pk)
        # The state is read first, so that "done" never comes before the last events.
        last = Event.objects.filter(sweep=self.pk).order_by("-pk").values_list("pk", flat=True).first()
        return {
            "status": "cancelling" if sweep.cancel_requested and not sweep.is_over else sweep.status,
            "error": sweep.error,
            "hold_up": workers.hold_up(sweep),
            "verdicts": sweep.summary.get("verdicts", []) if sweep.status == Sweep.Status.DONE else [],
            "last": last or 0,
        }


class Queue(Panel):
    """The key is the user's, since each sees only their own projects' sweeps."""

    template = "queue"

    def admit(self, user: Any) -> None:
        if user.pk != self.pk or not user.is_active:
            raise Http404

    def context(self) -> dict[str, Any]:
        ours = visible(User.objects.get(pk=self.pk), Sweep).filter(status__in=Sweep.UNFINISHED)
        alive = set(workers.living().values_list("pk", flat=True))
        return {
            "sweeps": ours.defer("plan", "summary").order_by("-status", "pk")[:20],
            "others": Sweep.objects.filter(status__in=Sweep.UNFINISHED).count() - ours.count(),
            "workers": [(worker, worker.pk in alive) for worker in Worker.objects.order_by("name")],
            "no_worker": not workers.training().exists(),
        }


PANELS: dict[str, type[Panel]] = {
    "standing": StandingPanel,
    "insight": InsightPanel,
    "steering": SteeringPanel,
    "fresh-insight": FreshInsight,
    "payments": Payments,
    "draft": DraftJob,
    "dataset": DatasetJob,
    "sweep": SweepState,
    "queue": Queue,
}
