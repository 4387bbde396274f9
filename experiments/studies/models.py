import math
import secrets
from functools import lru_cache

from django.conf import settings
from django.db import connection, models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from pydantic_core import from_json

from experiments.datasets import records
from experiments.datasets.sections import fingerprint
from experiments.projects.models import Project
from experiments.studies.catalogue import Catalogue
from experiments.studies.tasks import parse_design
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Trial

TRIAL_IDS_PER_SESSION = 10_000
ADAPTIVE_WAVES, FEWEST_AT_ONCE = 10, 2
STIMULUS_FIELDS = ("image", "file", "label", "text", "group", "split", "generated")


def erased_id(participant: str) -> str:
    """Stands in for an erased ID. It gives the ID away to nobody, but the person cannot start again under it."""
    return "erased-" + salted_hmac("erased participant", participant, algorithm="sha256").hexdigest()[:32]


def random_key() -> str:
    return secrets.token_hex(8)


class Study(models.Model):
    """Its design, stimuli and splits never change once it is made."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="studies")
    name = models.CharField(max_length=80)
    slug = models.CharField(max_length=16, unique=True, default=random_key)
    fingerprint = models.CharField(max_length=64)
    seed = models.IntegerField()
    simulated = models.BooleanField(default=False)
    paused = models.BooleanField(default=False)
    stopped = models.TextField(blank=True, help_text="Why it has stopped itself short of its quota.")
    goes_on = models.BooleanField(default=False, help_text="A researcher has set its target and its budget aside.")
    max_active_sessions = models.PositiveIntegerField(null=True, blank=True)
    pool_size = models.IntegerField()
    revision = models.IntegerField(default=0, help_text="Rises whenever an export would come out differently.")
    created_at = models.DateTimeField(default=timezone.now)
    codes = models.JSONField(help_text="The completion code of each exit.")
    recruiter = models.CharField(max_length=20, blank=True)
    urls = models.JSONField(default=dict, help_text="Where each exit leads, in place of the design's address.")
    signed_workspace = models.CharField(max_length=100, blank=True, help_text="If set, Prolific must vouch for people.")
    publication = models.JSONField(default=dict, help_text="Authors, licence and the like, for its datasets.")

    class Meta:
        verbose_name_plural = "studies"
        constraints = [models.UniqueConstraint(fields=["project", "fingerprint"], name="one_study_per_design")]

    def __str__(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def link(self) -> str:
        return settings.PUBLIC_URL + reverse("take-part", args=[self.slug])

    @property
    def task(self) -> Task:
        return _frozen_design(self.slug)[0]

    @property
    def wave(self) -> int:
        """How many people an adaptive study takes at once. If all came together, nothing could adapt."""
        return max(FEWEST_AT_ONCE, math.ceil(self.pool_size / self.task.trials_per_participant / ADAPTIVE_WAVES))

    @property
    def practice_bank(self) -> list[Trial]:
        return _frozen_design(self.slug)[1]

    @property
    def catalogue(self) -> Catalogue:
        return _catalogue(self.slug)


class FrozenDesign(models.Model):
    """Kept apart from the study's row, which is read and written all the time."""

    study = models.OneToOneField(Study, models.CASCADE, primary_key=True)
    settings = models.JSONField(help_text="With every default spelled out, so that upgrades do not change it.")
    practice_bank = models.JSONField()
    trial_list = models.TextField(blank=True, help_text="The researcher's own, as CSV, for cloning.")

    def __str__(self) -> str:
        return f"Design of study {self.pk}"


class Stimulus(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, db_index=False)
    position = models.IntegerField()
    image = models.TextField()
    file = models.CharField(max_length=80)
    label = models.TextField()
    text = models.TextField()
    group = models.TextField()
    split = models.CharField(max_length=5)
    generated = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "position"], name="one_stimulus_per_position")]

    def __str__(self) -> str:
        return self.image


@lru_cache(maxsize=256)
def _frozen_design(slug: str) -> tuple[Task, list[Trial]]:
    frozen = FrozenDesign.objects.get(study__slug=slug)
    return parse_design(frozen.settings), [Trial(*row) for row in frozen.practice_bank]


@lru_cache(maxsize=16)
def _catalogue(slug: str) -> Catalogue:
    rows = Stimulus.objects.filter(study__slug=slug).order_by("position")
    fields = rows.values_list(*STIMULUS_FIELDS)
    return Catalogue([records.Stimulus(*row) for row in fields.iterator()])


class Session(models.Model):
    """One person's visit to one study."""

    class Status(models.TextChoices):
        ACTIVE = "active"
        DROPPED_OUT = "dropped_out", "Dropped out"
        COMPLETE = "complete"
        DECLINED = "declined", "Declined consent"
        WRONG_DEVICE = "wrong_device", "Wrong device"
        FULL = "full", "Found it full"
        FAILED_PRACTICE = "failed_practice", "Failed practice"
        QUIT = "quit", "Stopped early"
        TECHNICAL = "technical", "Technical failure"
        WITHDRAWN = "withdrawn"

    path_to_project = "study__project"

    study = models.ForeignKey(Study, models.PROTECT, related_name="sessions", db_index=False)
    participant = models.CharField(max_length=200, help_text="The recruiter's ID. It never enters a dataset.")
    exit = models.CharField(max_length=20, blank=True, help_text="How it first ended, which decides its code.")
    nonce = models.CharField(max_length=16, default=random_key)
    preview = models.BooleanField(default=False)
    status = models.CharField(max_length=20, choices=Status)
    condition = models.CharField(max_length=80, blank=True)
    seed = models.CharField(max_length=40, blank=True)
    topping_up = models.BooleanField(default=False, help_text="The pool had less than a whole session left.")
    late = models.BooleanField(default=False, help_text="Came back after their trials had returned to the pool.")
    consent_version = models.CharField(max_length=12, blank=True)
    consented_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    device = models.JSONField(default=dict)
    questionnaire = models.JSONField(null=True)
    problems = models.JSONField(default=list)
    flags = models.JSONField(default=list)
    overruled = models.BooleanField(null=True, help_text="A researcher's decision to include or exclude.")
    overrule_reason = models.TextField(blank=True)
    included = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "participant", "preview"], name="one_session_per_person")
        ]
        indexes = [models.Index(fields=["study", "status"]), models.Index(fields=["participant"])]

    def __str__(self) -> str:
        return f"Session {self.pk}"

    @property
    def task(self) -> Task:
        """As this session's condition meets it. Those who were turned away have no condition."""
        return self.study.task.by_condition.get(self.condition, self.study.task)

    @property
    def project_id(self) -> int:
        return self.study.project_id

    @property
    def pseudonym(self) -> str:
        """The person's name in every dataset of this study."""
        return f"p{fingerprint(self.seed)[:10]}"

    @property
    def first_trial_id(self) -> int:
        return self.pk * TRIAL_IDS_PER_SESSION

    @property
    def responses(self) -> models.QuerySet["Response"]:
        first = self.first_trial_id
        return Response.objects.filter(pk__gte=first, pk__lt=first + TRIAL_IDS_PER_SESSION).order_by("pk")

    def reload(self) -> None:
        study = self.study
        self.refresh_from_db()
        self.study = study

    # An export runs these two for every session, and the ORM would take longer than the rows do.

    def trials(self) -> list[Trial]:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT trials FROM {Playlist._meta.db_table} WHERE session_id = %s", [self.pk])
            return [Trial(*row) for (stored,) in cursor.fetchall() for row in from_json(stored)]

    def stored_answers(self) -> list[tuple[int, str, float | None, str]]:
        """Each trial's index, response, RT and evidence, in order."""
        first = self.first_trial_id
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT id - %s, response, rt_ms, evidence FROM {Response._meta.db_table} "
                "WHERE id >= %s AND id < %s ORDER BY id",
                [first, first, first + TRIAL_IDS_PER_SESSION],
            )
            return cursor.fetchall()


class Playlist(models.Model):
    """Every trial that a session may be shown, in order. Fixed at consent, but for a staircase's levels."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True)
    trials = models.JSONField()

    def __str__(self) -> str:
        return f"Trials of session {self.pk}"


class PoolTrial(models.Model):
    """A judgment that the quota calls for. Its holder is answering it, or has given a usable answer."""

    study = models.ForeignKey(Study, models.CASCADE, db_index=False)
    condition = models.CharField(max_length=80)
    holder = models.ForeignKey(Session, models.PROTECT, null=True, related_name="held_trials", db_index=False)
    misses = models.SmallIntegerField(default=0, help_text="Unusable answers from included sessions.")
    trial = models.JSONField()

    class Meta:
        indexes = [
            models.Index(fields=["study", "condition", "id"], condition=Q(holder__isnull=True), name="free_trials"),
            models.Index(fields=["holder"], condition=Q(holder__isnull=False), name="held_trials"),
            models.Index(fields=["study", "misses"], name="missed_trials"),
        ]

    def __str__(self) -> str:
        return f"Pool trial {self.pk}"


class Response(models.Model):
    """Never changed, and deleted only on withdrawal.

    The key is the trial's id, which encodes session and index. Storing one thus touches a single index.
    """

    id = models.BigIntegerField(primary_key=True)
    response = models.TextField()
    rt_ms = models.FloatField(null=True)
    received_at = models.DateTimeField()
    evidence = models.TextField(help_text="JSON; see answers.Evidence.")

    def __str__(self) -> str:
        return f"Response {self.pk}"


class Erasure(models.Model):
    """A withdrawal that has yet to reach the stored datasets, or the record of one that has."""

    session = models.OneToOneField(Session, models.PROTECT, primary_key=True)
    hashes = models.JSONField(default=list, help_text="The datasets that held the person, and were deleted.")
    finished_at = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return f"Erasure of session {self.pk}"


class Insight(models.Model):
    """A summary of a study's answers at one revision. See insight.py."""

    study = models.OneToOneField(Study, models.CASCADE, primary_key=True)
    revision = models.IntegerField(default=0)
    is_wanted = models.BooleanField(default=False, db_index=True)
    made_at = models.DateTimeField(null=True)
    summary = models.JSONField(default=dict)
    thresholds = models.JSONField(default=list)
    ranking = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Insight into study {self.pk}"


class Steering(models.Model):
    """Of a study that adapts or stops itself. See adaptive/steering.py."""

    study = models.OneToOneField(Study, models.CASCADE, primary_key=True)
    revision = models.IntegerField(default=-1, help_text="The study's, when it was last steered.")
    wants_features = models.BooleanField(default=False)
    features_begun_at = models.DateTimeField(null=True)
    features = models.BinaryField(default=b"", help_text="Stimuli × components, as .npy.")
    features_error = models.TextField(blank=True)
    history = models.JSONField(default=list, help_text="Answers, held-out accuracy, and how many that rests on.")
    map = models.JSONField(default=list, help_text="Two coordinates for each stimulus.")

    def __str__(self) -> str:
        return f"Steering of study {self.pk}"


class Payment(models.Model):
    """What a session is owed. Quality verdicts have no bearing on it."""

    session = models.OneToOneField(Session, models.PROTECT, primary_key=True)
    amount = models.DecimalField(max_digits=9, decimal_places=2)

    def __str__(self) -> str:
        return str(self.amount)
