"""Drafts, their form, and the experiment files that go in and out."""

import io
import shutil
import zipfile
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from experiments.datasets.sections import read_file
from experiments.datasets.stimuli import read_stimuli
from experiments.projects.models import default_project
from experiments.studies import estimate
from experiments.studies.design_file import DesignFile
from experiments.studies.opening import draft_study
from experiments.studies.presets import PRESETS
from experiments.studies.tasks import TASKS, parse_design
from fechner.dashboard.credentials import issue_token
from fechner.dashboard.design_form import DesignForm
from fechner.dashboard.pages import page_of
from fechner.experiment.schema import Experiment
from tests.support.downloads import downloaded
from tests.support.studies import Person, make_study
from training.runs import drafts
from training.runs.foreground import see_through
from training.runs.models import Dataset, StudyDraft, Sweep

ELABORATE = {
    "task": "matching",
    "candidates": 2,
    "none_share": 0.0,
    "trials_per_participant": 6,
    "reward": 2.5,
    "devices": ["phone"],
    "perturbations": [{"kind": "noise", "levels": [0.1]}, {"kind": "blur", "levels": [2.0]}],
    "conditions": [{"name": "quick", "deadline_ms": 900}],
    "questions": [{"name": "age", "text": "Age?", "required": True}],
    "wording": {"consent": 'Line one.\n\n"Two".', "agree": "Yes"},
    "quality": {"catch_trials": {"pass_mark": 0.9}},
    "exits": {"quit": {"pay": 0.5, "code": "QUIT"}},
}


def as_posted(form, **changes):
    data = QueryDict(mutable=True)
    for name, value in ({field.name: field.value() for field in form} | changes).items():
        if value is not None and value is not False:
            data.setlist(
                name, [str(one).replace("\n", "\r\n") for one in (value if isinstance(value, list) else [value])]
            )
    return data


@given(
    st.sampled_from([ELABORATE, *(preset.design for preset in PRESETS.values()), *({"task": task} for task in TASKS)]),
    st.fixed_dictionaries(
        {},
        optional={
            "fixation_ms": st.integers(0, 900),
            "reward": st.floats(0, 99),
            "feedback": st.booleans(),
            "catch_trials": st.integers(0, 9),
            "questions": st.just([{"name": "q1", "text": "Hand?", "choices": ["Left", "Right"]}]),
            "perturbations": st.just([{"kind": "blur", "levels": [0, 1.5]}, {"kind": "contrast", "levels": [1e-05]}]),
        },
    ),
)
def test_saving_the_form_unchanged_changes_nothing(study, more):
    design = DesignFile.checked({"name": "mine", "seed": 3, "study": study | more})
    saved = DesignForm(design, as_posted(DesignForm(design))).design()
    assert parse_design(saved.study).model_dump() == parse_design(design.study).model_dump() and saved.seed == 3


def zipped(folder):
    return SimpleUploadedFile("my glyphs!.zip", Path(shutil.make_archive(folder, "zip", folder)).read_bytes())


@pytest.fixture
def draft(transactional_db, glyphs, tmp_path):
    draft, _ = drafts.start(default_project(), zipped(shutil.copytree(glyphs, tmp_path / "images")))
    see_through(draft)
    return draft


@pytest.mark.django_db(transaction=True)
def test_a_gallery_lists_its_problems(glyphs, tmp_path):
    folder = shutil.copytree(glyphs, tmp_path / "images")
    (folder / "glyph-01/broken.png").write_text("no image")
    shutil.copy(folder / "glyph-01/01.png", folder / "glyph-02/copy.png")
    Image.new("L", (500, 20)).save(folder / "loose.png")
    draft, _ = drafts.start(default_project(), zipped(folder))
    see_through(draft)
    problems = {
        text.split()[0]: [drafts.stimuli_of(draft)[at].image for at in some] for text, some in draft.gallery["problems"]
    }
    assert problems == {
        "Unreadable,": [],
        "The": ["glyph-01/01.png", "glyph-02/copy.png"],
        "No": ["loose.png"],
        "Sizes": ["loose.png"],
    }
    assert (draft.name, draft.gallery["images"]) == ("my glyphs", 82)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mask_ms": 100}, "mask_ms needs exposure_ms"),
        ({"fixation_ms": -1}, "Fixation (ms): input should be greater"),
        ({"noise": "0,1"}, "Write decimals with a point"),
        ({"more": "trial_list = '/etc/hostname'"}, "a trial list is uploaded"),
        ({"more": "[study.quality]\nacuracy = {}"}, "nearest known is &#x27;accuracy&#x27;"),
        ({"more": "rewrad = 1"}, "nearest known is &#x27;reward&#x27;"),
        ({"task": "matching", "references": 8, "more": "variant = 'odd'"}, "a trial needs 13 images"),
    ],
)
def test_a_design_that_cannot_run_is_refused_with_its_cause(admin_client, draft, changes, message):
    data = dict(as_posted(DesignForm(DesignFile.checked(draft.design)), **changes).lists())
    assert message in admin_client.post(f"{page_of(draft)}preview/", data).text
    assert message in admin_client.post(f"{page_of(draft)}design/", data | {"do": "open"}).text
    assert StudyDraft.objects.get().status == "done"


@pytest.mark.parametrize("task", TASKS)
def test_the_estimate_is_the_studys_own_count(admin_client, draft, task):
    design = DesignFile.checked({"name": "mine", "study": {"task": task, "trials_per_participant": 7, "reward": 3.0}})
    page = admin_client.post(f"{page_of(draft)}preview/", dict(as_posted(DesignForm(design)).lists()))
    drafts.change(draft, design, StudyDraft.Intent.OPEN)
    see_through(draft)
    found = page.context["estimate"]
    assert found.trials == pytest.approx(draft.study.pool_size, rel=0.03) and "data:image/png" in page.text
    assert found.people == -(-found.trials // 7) and found.cost == pytest.approx(4 * found.with_replacements)


def test_minutes_in_a_worked_case():
    design = {"task": "2afc", "trials_per_participant": 100, "catch_trials": 7, "repeat_trials": 5, "deadline_ms": 800}
    assert estimate.minutes_of(parse_design(design)) == pytest.approx(2 + 0.25 + 120 * (0.3 + 0.4 + 0.8) / 60)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("has_list", [False, True])
def test_a_clone_and_a_downloaded_file_are_the_same_design(admin_client, glyphs, tmp_path, settings, has_list):
    (tmp_path / "list.csv").write_text(
        "left,right,perturbation,level\nglyph-01/01,glyph-02/01,blur,2\nglyph-01/01,glyph-01/02,,\n"
    )
    study = make_study(glyphs, base={"task": "2afc", "trial_list": tmp_path / "list.csv"} if has_list else ELABORATE)
    pool = list(study.pooltrial_set.order_by("pk").values_list("trial", flat=True))

    see_through(draft := drafts.clone(study))
    drafts.change(draft, DesignFile.checked(draft.design), StudyDraft.Intent.OPEN)
    see_through(draft)
    assert list(draft.study.pooltrial_set.order_by("pk").values_list("trial", flat=True)) == pool
    assert draft.study.task.model_dump(exclude={"exits"}) == study.task.model_dump(exclude={"exits"})
    assert draft.study != study and draft.study.codes["quit"] != study.codes["quit"]

    bundle = downloaded(admin_client.get(f"{page_of(study)}files/experiment.zip"))
    upload = SimpleUploadedFile("experiment.zip", bundle)
    see_through(uploaded := drafts.start(study.project, upload, intent=StudyDraft.Intent.OPEN)[0])
    assert uploaded.study.task.model_dump() == study.task.model_dump()
    assert uploaded.study.catalogue.stimuli == study.catalogue.stimuli

    zipfile.ZipFile(io.BytesIO(bundle)).extractall(tmp_path)
    file = read_file(tmp_path / "experiment.toml", Experiment)
    again = draft_study(file.study, file.stimuli, read_stimuli(file.stimuli, settings.IMAGE_STORE), file.seed)
    assert again.stimuli == study.catalogue.stimuli and len(again.listed) == 2 * has_list
    assert again.task.words == study.task.words and again.task.quality == study.task.quality


@pytest.mark.django_db(transaction=True)
def test_the_api_goes_from_an_experiment_file_to_a_queued_sweep(client, admin_user, glyphs, tmp_path):
    headers = {"authorization": f"Bearer {issue_token(admin_user, 'test')}"}

    assert "/api/v1/sweeps" in client.get("/api/v1/openapi.json", headers=headers).json()["paths"]

    def post(path, body=None):
        return client.post(f"/api/v1/{path}", body or {}, content_type="application/json", headers=headers)

    def create(text):
        files = {"experiment": SimpleUploadedFile("e.toml", text.encode()), "images": zipped(tmp_path / "images")}
        return client.post("/api/v1/studies", files | {"project": default_project().pk}, headers=headers)

    shutil.copytree(glyphs, tmp_path / "images")
    text = "name = 'mine'\n[stimuli]\nimages = '/etc'\n[train]\nseeds = 1\n"
    text += "[study]\ntask = '2afc'\ntrials_per_participant = 6\n"
    assert "upload that too" in create(text + "trial_list = '/etc/hostname'").json()["detail"]
    see_through(draft := StudyDraft.objects.get(pk=create(text).json()["id"]))
    session = Person(draft.study).consent().finish()
    study = client.get(f"/api/v1/studies/{draft.study_id}", headers=headers).json()
    assert (study["task"], study["standing"]["included"]) == ("2afc", 1)
    assert post(f"studies/{study['id']}/pause").json()["paused"]
    assert post(f"sessions/{session.pk}/verdict", {"include": False}).status_code == 400

    see_through(dataset := Dataset.objects.get(pk=post(f"studies/{study['id']}/export").json()["id"]))
    launch = {"dataset": dataset.pk, "train": {"arms": ["control"]}}
    for more, message in [
        (
            {"train": {"models": [{"checkpoint": "/etc/hostname", "architecture": "resnet18"}]}},
            "only an experiment file",
        ),
        ({"evaluate": [{"kind": "rsa", "rdm": "/etc/hostname"}]}, "files are uploaded"),
        ({"evaluate": [{"kind": "geometry", "dataset": "/etc"}]}, "no such dataset"),
        ({"evaluate": [{"kind": "geometry", "models": [{"checkpoint": "/etc", "architecture": "a"}]}]}, "only an exp"),
        ({"train": {"seed": 1}}, "nearest known is 'seeds'"),
    ]:
        assert message in post("sweeps", launch | more).json()["detail"]
    sweep = post("sweeps", launch | {"evaluate": [{"kind": "geometry", "k": 1}]}).json()
    assert "No worker" in sweep["hold_up"] and Sweep.objects.get().plan["evaluate"][0]["k"] == 1
    assert [post(f"sweeps/{sweep['id']}/{act}").json()["status"] for act in ("cancel", "resume")] == [
        "cancelled",
        "queued",
    ]
