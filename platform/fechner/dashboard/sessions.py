"""Finding a participant, seeing why they were flagged, and overruling that."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from experiments.payments import ledger
from experiments.payments.models import Submission
from experiments.projects.access import projects_of, visible
from experiments.projects.models import Role
from experiments.studies.adaptive.staircase import threshold_of
from experiments.studies.endings import overrule_all, withdraw
from experiments.studies.models import Erasure, Payment, Session, erased_id
from experiments.studies.performance import Sheet
from fechner.dashboard.overview import studies_of
from fechner.dashboard.pages import Page, RecordPage, number, page_of
from fechner.dashboard.paying import BonusForm
from training.runs.erasure import sweeps_trained_on
from training.runs.models import Dataset, Sweep

DECISIONS = {"include": True, "exclude": False, "rules": None}


def search_sessions(user: Any, term: str) -> QuerySet[Session]:
    """Viewers cannot search, since a match would tell them an ID."""
    if not term:
        return visible(user, Session)
    sessions = visible(user, Session, Role.MEMBER)
    exact = sessions.filter(participant__in=[term, erased_id(term)])
    return exact if exact.exists() else sessions.filter(Q(participant__icontains=term) | Q(submission__remote_id=term))


class Sessions(Page):
    template, section, title = "sessions", "sessions", "Sessions"

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        sessions = search_sessions(self.user, self.asked("q"))
        for name, lookup in (("study", "study"), ("dataset", "datasets")):
            sessions = sessions.filter(**{lookup: number(self.asked(name))}) if self.asked(name) else sessions
        if status := self.asked("status"):
            sessions = sessions.filter(status=status)
        rows = self.paged(sessions.prefetch_related("study").order_by("-pk"))
        if self.asked("q") and rows.paginator.count == 1:
            return redirect(page_of(rows[0]))
        return self.show(
            rows=rows,
            sees_ids=set(projects_of(self.user, Role.MEMBER).values_list("pk", flat=True)),
            studies=studies_of(self.user)[:200],
            statuses=Session.Status.choices,
        )


class SessionPage(RecordPage):
    template, section = "session", "sessions"
    records = Session.objects.select_related("study__project")
    record: Session

    @property
    def project(self) -> Any:
        return self.record.study.project

    @property
    def is_simulated(self) -> bool:
        return self.record.study.simulated

    def context(self) -> dict[str, Any]:
        session, ours = self.record, {"project": self.record.project_id}
        sheet, erasure = Sheet(session), Erasure.objects.filter(session=session).first()
        datasets = Dataset.objects.filter(hash__in=erasure.hashes, **ours) if erasure else session.datasets.all()
        trained = sweeps_trained_on([dataset.hash for dataset in datasets]) if datasets else Sweep.objects.none()
        return {
            "session": session,
            "erasure": erasure,
            "datasets": datasets,
            "trained": trained.filter(**ours).only("name", "status", "simulated").order_by("-pk")[:20],
            "answers": list((session.questionnaire or {}).items()),
            "answered": len(sheet.main) - len(sheet.unanswered(sheet.main)),
            "threshold": threshold_of(sheet),
            "planned": len(sheet.main),
            "code": None if session.preview else session.study.codes.get(session.exit or session.status),
            "payment": Payment.objects.filter(session=session).first(),
            "entries": session.entries.order_by("pk"),
            "submission": Submission.objects.filter(session=session).first(),
            "bonus_form": BonusForm(),
        }

    def do_erase(self) -> HttpResponse | None:
        if self.posted("confirmation").casefold() != "erase":
            raise InputError("Nothing was erased. Type the word erase to confirm.")
        withdraw(self.record, self.user)
        return None if self.record.consented_at else redirect("sessions")

    def do_overrule(self) -> None:
        if self.posted("decision") not in DECISIONS:
            raise InputError("Choose whether to include or exclude the session.")
        overrule_all([self.record], DECISIONS[self.posted("decision")], self.posted("reason")[:500], self.user)

    def do_bonus(self) -> None:
        given = BonusForm(self.request.POST).valid_data()
        ledger.add_bonus(self.record.study, Session.objects.filter(pk=self.record.pk), **given, by=self.user)
        self.tell("The bonus is due now. Pay it from the study's page.")

    def do_paid_elsewhere(self) -> None:
        ledger.record_paid_elsewhere(self.record, self.user)
        self.tell("It is recorded as paid.")
