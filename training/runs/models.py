from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from experiments.datasets.folder import PsychDataset
from experiments.projects.models import Project
from experiments.studies.models import Session, Study, random_key
from training.runs.stored import dataset_tables, whole_dataset


class Work(models.Model):
    """This row is the truth about a job. A Celery message only wakes a worker."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"
        ERASED = "erased"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    attempt = models.IntegerField(default=0, help_text="Tells a worker that its claim has passed to another.")
    crashes = models.IntegerField(default=0)
    cancel_requested = models.BooleanField(default=False)
    activity = models.JSONField(default=list, help_text="What it is doing, how many are done, and of how many.")
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    heartbeat_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def steps(self) -> tuple[int, int]:
        return (self.activity[1], self.activity[2]) if self.activity else (0, 1)

    @property
    def is_over(self) -> bool:
        return self.status not in self.UNFINISHED


class Job(Work):
    """Work that a researcher has asked for."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    name = models.CharField(max_length=120)
    simulated = models.BooleanField(default=False)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name


class Dataset(Job):
    """A frozen folder, and the job that makes it from a study or an upload."""

    study = models.ForeignKey(Study, models.PROTECT, null=True, related_name="datasets")
    study_revision = models.IntegerField(null=True)
    sessions = models.ManyToManyField(Session, related_name="datasets", help_text="Those whose trials count in it.")
    version = models.IntegerField(default=1)
    upload = models.CharField(max_length=16, blank=True, help_text="Its folder among the uploads.")
    recipe = models.JSONField(default=dict, help_text="How to read the upload.")
    unused_rows = models.JSONField(default=list)
    hash = models.CharField(max_length=64, blank=True, db_index=True)

    @property
    def frozen(self) -> PsychDataset:
        return whole_dataset(self.hash)

    @property
    def tables(self) -> PsychDataset:
        """For all that needs no picture, and so need not wait for those to be fetched."""
        return dataset_tables(self.hash)


class Sweep(Job):
    """Every model, arm and seed of one `[train]` section, with their transfers and evaluations."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="sweeps")
    targets = models.ManyToManyField(Dataset, related_name="+")
    key = models.CharField(max_length=16, unique=True, default=random_key)
    fingerprint = models.CharField(max_length=64, db_index=True)
    evaluations = models.CharField(max_length=64, blank=True, help_text="The fingerprint of its evaluations.")
    plan = models.JSONField(help_text="The engine's plan, with hashes in place of dataset folders.")
    summary = models.JSONField(default=dict, help_text="Its verdicts, mean scores and losses, once it is done.")
    device = models.CharField(max_length=200, blank=True, help_text="The kind that its leader trains on.")
    seat = models.CharField(max_length=64, blank=True, help_text="Which of those; see devices.py.")

    class Meta:
        verbose_name = "training sweep"

    @property
    def folder(self) -> Path:
        return settings.SWEEPS / self.key

    @property
    def processes(self) -> int:
        return self.plan["train"].get("processes", 1)


class Piece(Work):
    """Runs of a sweep that one device trains. See `training.engine.grid.pieces_of`."""

    sweep = models.ForeignKey(Sweep, models.CASCADE, db_index=False, related_name="pieces")
    number = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sweep", "number"], name="one_row_per_piece")]

    def __str__(self) -> str:
        return f"Piece {self.number} of sweep {self.sweep_id}"


class StudyDraft(Job):
    """A study that is being designed. Its job is whatever was last asked of it."""

    class Intent(models.TextChoices):
        READ = "read"
        REHEARSE = "rehearse"
        OPEN = "open"

    key = models.CharField(max_length=16, unique=True, default=random_key)
    intent = models.CharField(max_length=8, choices=Intent, default=Intent.READ)
    people = models.IntegerField(default=0, help_text="To simulate.")
    design = models.JSONField()
    gallery = models.JSONField(default=dict, help_text="Counts and problems. Empty until the images have been read.")
    study = models.ForeignKey(Study, models.PROTECT, null=True, related_name="+")
    rehearsal = models.ForeignKey(Study, models.PROTECT, null=True, related_name="+")
    trial_list = models.TextField(blank=True)
    stimuli = models.JSONField(default=list)


class Worker(models.Model):
    name = models.CharField(max_length=300, primary_key=True)
    devices = models.TextField()
    gpus = models.IntegerField(default=0)
    exports = models.BooleanField(default=True)
    trains = models.BooleanField(default=True)
    seen_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Event(models.Model):
    """What the engine reported. Readers follow the ids, so that none of them misses anything."""

    sweep = models.ForeignKey(Sweep, models.CASCADE, db_index=False, related_name="events")
    data = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["sweep", "id"])]

    def __str__(self) -> str:
        return f"Event {self.pk}"
