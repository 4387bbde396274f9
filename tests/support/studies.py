"""Making studies, and taking them without a browser."""

import random
import secrets
from datetime import timedelta

from django.conf import settings
from django.db.models import F

from experiments.datasets.image_names import ImageNames
from experiments.datasets.records import Stimulus
from experiments.datasets.stimuli import StimuliSection, StimulusSet, read_stimuli
from experiments.studies.answers import Device
from experiments.studies.models import TRIAL_IDS_PER_SESSION, Response, Session
from experiments.studies.opening import draft_study, open_study
from experiments.studies.participation import steps
from experiments.studies.participation.entry import Arrival, enter
from experiments.studies.participation.ingest import parse_submission, store
from experiments.studies.participation.tokens import bearer_of, session_of
from experiments.studies.tasks import parse_design

BARE = {"task": "2afc", "trials_per_participant": 6, "practice_trials": 0, "catch_trials": 0, "repeat_trials": 0}


def imaginary_stimuli(classes, per_class):
    """Stimuli without files, for all that never draws a picture."""
    stimuli = [
        Stimulus(f"c{label}/{number}.png", f"{label}x{number}.png", f"c{label}", text=f"line {label} of page {number}")
        for label in range(classes)
        for number in range(per_class)
    ]
    paths = [stimulus.image for stimulus in stimuli]
    return StimulusSet(stimuli, ImageNames(paths), {path: at for at, path in enumerate(paths)})


def make_study(images=None, *, table=None, stimuli=None, simulated=None, seed=0, base=BARE, project=None, **design):
    section = StimuliSection(images=images or ".", table=table)
    shown = read_stimuli(section, settings.IMAGE_STORE) if images else stimuli or imaginary_stimuli(8, 10)
    draft = draft_study(parse_design(base | design), section, shown, seed)
    return open_study(f"study-{secrets.token_hex(3)}", draft, simulated_people=simulated, project=project)


def age(session, **duration):
    """Move a session into the past."""
    span = timedelta(**duration)
    Session.objects.filter(pk=session.pk).update(seen_at=F("seen_at") - span, consented_at=F("consented_at") - span)
    for response in session.responses:
        Response.objects.filter(pk=response.pk).update(received_at=response.received_at - span)


class Person:
    def __init__(self, study, name=None, kind="desktop", **arrival):
        device = Device(kind=kind, screen_width=1920, screen_height=1080)
        name = name or secrets.token_hex(12)
        self.study = study
        self.arrival = Arrival(study=study.slug, participant=name, device=device, **arrival)
        self.rng = random.Random(name)

    def look(self, **changes):
        self.step = enter(self.arrival.model_copy(update=changes))
        if "token" in self.step:
            self.token = self.step["token"]
        return self.step

    def consent(self):
        self.look(consent=self.study.task.consent_version)
        return self

    @property
    def session(self):
        return session_of(bearer_of(self.token))

    def answers(self, right=True, **fields):
        """For every trial of the current step."""
        trials = self.session.trials()
        answers = []
        for shown in self.step["trials"]:
            expected = trials[shown["id"] % TRIAL_IDS_PER_SESSION].expected
            values = [option["value"] for option in shown["options"]] or [expected, "?"]
            response = expected if right and expected else next(value for value in values if value != expected)
            answers.append({"trial": shown["id"], "response": response, "rt_ms": self.rng.uniform(1200, 2400)} | fields)
        return answers

    def send(self, answers):
        submission = parse_submission(bearer_of(self.token), answers)
        store([submission])
        return submission

    def advance(self):
        self.step = steps.next_step(self.session)
        return self.step

    def finish(self, **how):
        age(self.session, minutes=10)
        while self.step["step"] != "end":
            assert not self.send(self.answers(**how)).rejected
            self.advance()
        return self.session
