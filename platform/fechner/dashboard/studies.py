"""A study's pages for watching it, its images, its quality and its data."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from experiments.datasets.errors import InputError
from experiments.datasets.records import TRIPLET_TASKS
from experiments.hosting.images import fetch_image
from experiments.payments.prolific.listings import set_paused
from experiments.projects.log import Kind, log
from experiments.projects.models import Role
from experiments.studies.design_file import design_of
from experiments.studies.endings import overrule_all
from experiments.studies.insight import ask_for_insight
from experiments.studies.models import Insight, Session, Stimulus, Study
from experiments.studies.participation.tokens import preview_key
from experiments.studies.roster import write_roster
from fechner.dashboard.downloads import download, download_design
from fechner.dashboard.pages import RecordPage, number, page_of
from fechner.dashboard.panels import InsightPanel, StandingPanel, SteeringPanel
from fechner.dashboard.thumbnails import PICTURES_PER_PAGE, thumbnail
from training.runs.drafts import clone
from training.runs.exports import queue_export
from training.runs.models import Dataset, StudyDraft
from training.runs.tasks import wake

LISTED_SESSIONS = 60
RULE_WORDS = {
    ("catch_trials", "pass_mark"): "Catch trials: the share that must be right",
    ("accuracy", "alpha"): "Accuracy: the p value for being above chance",
    ("accuracy", "max_error_rate"): "Typing: the highest error rate",
    ("repeat_consistency", "min_share"): "Repeats: the share that must agree",
    ("fast_guessing", "under_ms"): "Fast guessing: the RT that is too quick, in ms",
    ("response_bias", "max_share"): "One answer: its highest share",
    ("hidden_tab", "max_share"): "Page hidden: the highest share of trials",
    ("display_timing", "max_share"): "Wrong exposure: the highest share of trials",
    ("automation", "max_event_share"): "Scripted or pasted answers: their highest share",
}


class StudyTab(RecordPage):
    section = "studies"
    records = Study.objects.filter(pool_size__gt=0).select_related("project")
    record: Study

    @property
    def preview_link(self) -> str:
        return f"{self.record.link}?preview={preview_key(self.record)}"

    def do_export(self) -> HttpResponse:
        dataset = queue_export(self.record, self.user)
        wake(Dataset)
        return redirect(page_of(dataset))

    def do_pause(self) -> None:
        set_paused(self.record, paused=True, by=self.user)

    def do_resume(self) -> None:
        set_paused(self.record, paused=False, by=self.user)


class Watch(StudyTab):
    template = "study-watch"

    def context(self) -> dict[str, Any]:
        pk, task = self.record.pk, self.record.task
        steering = SteeringPanel(pk).html() if task.sampling == "adaptive" and task.task in TRIPLET_TASKS else ""
        return {"standing": StandingPanel(pk).html(), "steering": steering, "insight": InsightPanel(pk).html()}

    def do_go_on(self) -> None:
        Study.objects.filter(pk=self.record.pk).update(stopped="", goes_on=True)
        log(self.record.project_id, self.user, Kind.RECRUITED, f"Set aside the target and budget of {self.record}.")


class Images(StudyTab):
    template = "study-images"

    def context(self) -> dict[str, Any]:
        insight, is_easiest = ask_for_insight(self.record), self.asked("first") == "easiest"
        rows = self.paged(insight.ranking[:: -1 if is_easiest else 1], PICTURES_PER_PAGE)
        stimuli = {
            s.position: s for s in Stimulus.objects.filter(study=self.record, position__in=[row[0] for row in rows])
        }
        shown = [(stimuli[row[0]], *row[1:]) for row in rows]
        return {"rows": rows, "shown": shown, "is_easiest": is_easiest, "insight": insight}


class Quality(StudyTab):
    template = "study-quality"

    def context(self) -> dict[str, Any]:
        insight = ask_for_insight(self.record)
        ladders = [ladder | {"title": RULE_WORDS[ladder["rule"], ladder["key"]]} for ladder in insight.thresholds]
        matter = [any(step["removes"] or step["restores"] for step in ladder["steps"]) for ladder in ladders]
        completed = self.record.sessions.filter(status=Session.Status.COMPLETE, preview=False)
        doubtful = completed.exclude(flags=[], overruled=None).order_by("-pk")
        return {
            "insight": insight,
            "ladders": [ladder for ladder, matters in zip(ladders, matter, strict=True) if matters],
            "rows": self.paged(doubtful),
        }

    def _step(self) -> tuple[list[int], bool, str]:
        """The sessions of the threshold that was chosen, whether they would be included, and why."""
        for ladder in Insight.objects.filter(study=self.record).values_list("thresholds", flat=True).first() or ():
            for step in ladder["steps"]:
                for effect in ("removes", "restores"):
                    if self.posted("step") == f"{ladder['rule']} {ladder['key']} {step['value']} {effect}":
                        return (
                            step[effect],
                            effect == "restores",
                            f"{ladder['rule']}.{ladder['key']} = {step['value']:g}",
                        )
        raise InputError("That threshold is not offered.")

    def do_review(self) -> HttpResponse:
        sessions, include, reason = self._step()
        verb = "Include" if include else "Exclude"
        return self.show(
            "confirm",
            question=f"{verb} {len(sessions):,} session{'s' * (len(sessions) != 1)}?",
            button=verb,
            facts={"Threshold": reason},
            sessions=sessions[:LISTED_SESSIONS],
            hidden={"do": "apply", "step": self.posted("step"), "sessions": " ".join(map(str, sessions))},
            note="This overrules the rules for these sessions alone, and is logged. The study's own threshold stays. "
            "It changes later exports and the quota, and not what anybody is owed.",
        )

    def do_apply(self) -> None:
        _, include, reason = self._step()
        shown = self.record.sessions.filter(pk__in=list(map(number, self.posted("sessions").split())))
        chosen = shown.filter(status=Session.Status.COMPLETE, preview=False, overruled=None, included=not include)
        overrule_all(list(chosen.order_by("pk")), include, reason, self.user)


class Data(StudyTab):
    template = "study-data"

    def context(self) -> dict[str, Any]:
        design, trial_list = design_of(self.record)
        datasets = self.record.datasets.defer("unused_rows", "recipe").order_by("-pk")
        # Codes and addresses to return to are for those who finish.
        design.study.pop("exits", None)
        return {"datasets": datasets[:50], "file": design.as_toml(has_trial_list=bool(trial_list))}

    def do_clone(self) -> HttpResponse:
        draft = clone(self.record)
        wake(StudyDraft)
        return redirect("draft-design", draft.pk)


class StudyPicture(RecordPage):
    records = Study.objects.all()

    def get(self, request: HttpRequest, **address: Any) -> HttpResponse:
        stimulus = get_object_or_404(Stimulus, study=self.record, position=address["position"])
        return thumbnail(fetch_image(stimulus.file))


class StudyFile(RecordPage):
    records = StudyTab.records
    readers = Role.MEMBER

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        study = self.record
        if address["name"] == "sessions.csv":
            log(study.project_id, self.user, Kind.EXPORTED, f"Downloaded the sessions of {study}, with recruiter IDs.")
            return download(f"{study} sessions.csv", lambda path: write_roster(path, study))
        design, trial_list = design_of(study)
        return download_design(address["name"], design, study.catalogue.stimuli, trial_list)
