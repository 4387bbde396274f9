"""Designing a study: the upload, its gallery, and the form with a live trial and estimate."""

from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from experiments.datasets.errors import InputError
from experiments.hosting.images import fetch_image
from experiments.projects.models import Role
from experiments.studies import estimate
from experiments.studies.design_file import DesignFile
from experiments.studies.participation.pictures import draw
from experiments.studies.presets import PRESETS
from experiments.studies.trials import Picture
from fechner.dashboard.design_form import DesignForm
from fechner.dashboard.downloads import download_design
from fechner.dashboard.pages import InProject, Page, RecordPage, number, page_of
from fechner.dashboard.thumbnails import PICTURES_PER_PAGE, data_address, thumbnail
from training.runs import drafts
from training.runs.models import StudyDraft
from training.runs.tasks import wake
from training.runs.uploads import trial_list_from

# What a preset leaves as it is.
THE_LABS_OWN = ("reward", "wording", "questions", "exits", "devices", "language")


class UploadForm(InProject):
    name = forms.CharField(
        max_length=80, required=False, help_text="Empty: that of the zip, or in the experiment file."
    )
    images = forms.FileField(
        help_text="A zip, with a folder for each class.", widget=forms.FileInput({"accept": ".zip"})
    )
    table = forms.FileField(
        required=False, label="Stimulus table", help_text="Optional: labels, texts, groups, splits."
    )
    experiment = forms.FileField(required=False, label="Experiment file", help_text="Optional: a design to start from.")
    trial_list = forms.FileField(required=False, help_text="Optional: your own trials, as a table.")


class NewStudy(Page):
    template, section, title = "new-study", "studies", "New study"

    def context(self) -> dict[str, Any]:
        return {"form": UploadForm(self.request)}

    def do_upload(self) -> HttpResponse:
        if (form := UploadForm(self.request)).is_valid():
            try:
                draft, left_out = drafts.start(**form.cleaned_data)
            except InputError as error:
                form.add_error(None, str(error))
            else:
                wake(StudyDraft)
                if left_out:
                    self.tell(f"Left out: {', '.join(left_out)}. Training starts from a dataset's page.")
                return redirect(page_of(draft))
        return self.show(form=form)


class DraftTab(RecordPage):
    section = "studies"
    records = StudyDraft.objects.defer("stimuli").select_related("project", "rehearsal")
    record: StudyDraft

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        if self.record.study_id:
            return redirect("study-recruit" if self.is_member else "study", self.record.study_id)
        return self.show() if self.record.gallery and self.record.is_over else self.show("draft-waiting")

    def do_discard(self) -> HttpResponse:
        drafts.discard(self.record)
        return redirect("studies")


class Gallery(DraftTab):
    template = "draft-gallery"

    def context(self) -> dict[str, Any]:
        stimuli, wanted = drafts.stimuli_of(self.record), self.asked("q").casefold()
        found = (
            [at for at, s in enumerate(stimuli) if wanted in f"{s.image} {s.label}".casefold()]
            if wanted
            else range(len(stimuli))
        )
        rows = self.paged(found, PICTURES_PER_PAGE)
        return {
            "rows": rows,
            "shown": [(at, stimuli[at]) for at in rows],
            "problems": [(text, [(at, stimuli[at]) for at in some]) for text, some in self.record.gallery["problems"]],
        }


class Design(DraftTab):
    template = "draft-design"
    readers = Role.MEMBER  # it holds the completion codes

    @property
    def _design(self) -> DesignFile:
        return DesignFile.checked(self.record.design)

    def context(self) -> dict[str, Any]:
        return {"form": DesignForm(self._design), "presets": PRESETS}

    def _save(self, intent: StudyDraft.Intent | None = None) -> HttpResponse | None:
        form = DesignForm(self._design, self.request.POST)
        try:
            if upload := self.request.FILES.get("trial_list"):
                self.record.trial_list = trial_list_from(upload)
            elif self.posted("drop_trial_list"):
                self.record.trial_list = ""
            drafts.change(self.record, form.design(), intent, number(self.posted("people")))
        except InputError as error:
            return self.show(form=form, problem=str(error))
        if intent:
            wake(StudyDraft)
        return None

    def do_save(self) -> HttpResponse | None:
        if not (refusal := self._save()):
            self.tell("The draft is saved.")
        return refusal

    def do_rehearse(self) -> HttpResponse | None:
        return self._save(StudyDraft.Intent.REHEARSE)

    def do_open(self) -> HttpResponse | None:
        return self._save(StudyDraft.Intent.OPEN)

    def do_preset(self) -> HttpResponse | None:
        if refusal := self._save():
            return refusal
        if not (preset := PRESETS.get(self.posted("preset"))):
            raise InputError("Choose a preset.")
        self.record.refresh_from_db(fields=["design"])
        kept = {key: value for key, value in self._design.study.items() if key in THE_LABS_OWN}
        drafts.change(self.record, DesignFile.checked(self._design.stored | {"study": kept | preset.design}))
        self.tell(f"The design is now that of {preset.title}. Your reward, texts and questions stay.")
        return None


class Preview(RecordPage):
    """A part of the design's page. It stores nothing."""

    records = DraftTab.records
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **address: Any) -> HttpResponse:
        currency = self.project.currency
        try:
            draft = drafts.checked(
                self.record, DesignForm(DesignFile.checked(self.record.design), request.POST).design()
            )
        except InputError as error:
            return self.show("parts/preview", problem=str(error))
        trials = estimate.one_round(draft)
        task, trial, screen = estimate.sample_screen(draft, trials, number(self.posted("sample")))

        def address_of(picture: Picture | None) -> str:
            return data_address(draw(picture, task.stimulus_px)) if picture else ""

        return self.show(
            "parts/preview",
            task=task,
            trial=trial,
            shown=list(map(address_of, screen.shown)),
            options=[(option, address_of(option.picture)) for option in screen.options],
            mask=task.mask_ms and address_of(Picture("noise", "1")),
            estimate=estimate.estimate(draft.task, len(trials), currency),
            least_hourly=estimate.LEAST_HOURLY.get(currency),
            currency=currency,
        )


class DraftPicture(RecordPage):
    records = StudyDraft.objects.only("key", "project", "gallery", "name", "simulated")

    def get(self, request: HttpRequest, **address: Any) -> HttpResponse:
        if address["position"] >= self.record.gallery.get("images", 0):
            raise Http404
        return thumbnail(fetch_image(drafts.stimuli_of(self.record)[address["position"]].file))


class DraftFile(RecordPage):
    records = DraftTab.records
    readers = Role.MEMBER

    def get(self, request: HttpRequest, **address: Any) -> HttpResponseBase:
        if not self.record.gallery:
            raise Http404
        design, stimuli = DesignFile.checked(self.record.design), drafts.stimuli_of(self.record)
        return download_design(address["name"], design, stimuli, self.record.trial_list)
