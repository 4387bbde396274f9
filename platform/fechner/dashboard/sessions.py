"""Finding a participant, seeing why they were flagged, and overruling that."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from experiments.studies.endings import overrule, withdraw
from experiments.studies.models import Erasure, Payment, Session, erased_id
from experiments.studies.performance import Sheet
from fechner.dashboard.pages import RecordPages
from training.runs.erasure import sweeps_trained_on
from training.runs.models import Dataset

DECISIONS = {"include": True, "exclude": False, "rules": None}


class SessionPages(RecordPages):
    page_template = "dashboard/session.html"
    list_display = ["who", "study", "status", "included", "flagged", "consented_at"]
    list_filter = ["study", "status", "included"]
    list_select_related = ["study"]
    search_fields = ["participant"]

    @admin.display(description="Participant", ordering="participant")
    def who(self, session: Session) -> str:
        return f"{session.participant} (preview)" if session.preview else session.participant

    @admin.display(description="Flags")
    def flagged(self, session: Session) -> str:
        return ", ".join(flag["rule"] for flag in session.flags)

    def get_search_results(
        self, request: HttpRequest, sessions: QuerySet[Session], term: str
    ) -> tuple[QuerySet[Session], bool]:
        found, _ = super().get_search_results(request, sessions, term)
        return found | sessions.filter(participant=erased_id(term.strip())), False

    def do_erase(self, request: HttpRequest, session: Session) -> HttpResponse | None:
        if request.POST.get("confirmation", "").strip().casefold() != "erase":
            raise InputError("Nothing was erased. Type the word erase to confirm.")
        withdraw(session)
        return None if session.consented_at else redirect("admin:studies_session_changelist")

    def page_context(self, request: HttpRequest, session: Session) -> dict[str, Any]:
        sheet = Sheet(session)
        erasure = Erasure.objects.filter(session=session).first()
        return {
            "erasure": erasure,
            "erased_datasets": Dataset.objects.filter(hash__in=erasure.hashes) if erasure else [],
            "trained": sweeps_trained_on(erasure.hashes) if erasure else [],
            "session": session,
            "answers": list((session.questionnaire or {}).items()),
            "answered": len(sheet.main) - len(sheet.unanswered(sheet.main)),
            "planned": len(sheet.main),
            "code": None if session.preview else session.study.codes.get(session.exit or session.status),
            "payment": Payment.objects.filter(session=session).first(),
        }

    def do_overrule(self, request: HttpRequest, session: Session) -> None:
        decision, reason = (request.POST.get("decision", ""), request.POST.get("reason", "").replace("\0", "").strip())
        if decision not in DECISIONS or (decision != "rules" and not reason):
            raise InputError("Give a reason for overruling the rules.")
        overrule(session, DECISIONS[decision], "" if decision == "rules" else f"{reason} ({request.user})")
