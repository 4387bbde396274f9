from decimal import Decimal
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from experiments.studies.models import Session, Study

MONEY: dict[str, Any] = {"max_digits": 12, "decimal_places": 2, "default": Decimal(0)}


class Route(models.TextChoices):
    APPROVAL = "approval"
    BONUS = "bonus"


class Payout(models.Model):
    """Payments that a person has confirmed together."""

    class State(models.TextChoices):
        LISTED = "listed", "Listed, to be paid by hand"
        QUEUED = "queued", "On its way"
        PAYING = "paying", "Being sent"
        UNKNOWN = "unknown", "Outcome unknown"
        DONE = "done"
        VOID = "void", "Not paid"

    study = models.ForeignKey(Study, models.PROTECT, related_name="payouts")
    route = models.CharField(max_length=8, choices=Route)
    state = models.CharField(max_length=8, choices=State)
    people = models.IntegerField()
    amount = models.DecimalField(**MONEY)
    cost = models.DecimalField(
        **MONEY, help_text="What Prolific takes for a bonus, with its fees. It counts against the budget."
    )
    confirmed_by = models.CharField(max_length=150)
    confirmed_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Payout {self.pk}"


class Entry(models.Model):
    """A line of the ledger. It is tied to a session, and so to one person in one study."""

    class Kind(models.TextChoices):
        REWARD = "reward"
        PART_PAY = "part_pay"
        BONUS = "bonus"

    class State(models.TextChoices):
        DUE = "due"
        PENDING = "pending"
        PAID = "paid"
        REFUSED = "refused"

    session = models.ForeignKey(Session, models.PROTECT, related_name="entries")
    kind = models.CharField(max_length=8, choices=Kind)
    route = models.CharField(max_length=8, choices=Route)
    state = models.CharField(max_length=8, choices=State)
    amount = models.DecimalField(**MONEY)
    note = models.TextField(blank=True)
    payout = models.ForeignKey(Payout, models.PROTECT, null=True, related_name="entries")
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "kind"], condition=~Q(kind="bonus"), name="owed_once")
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"


class Listing(models.Model):
    """A study's counterpart on Prolific."""

    study = models.OneToOneField(Study, models.PROTECT, primary_key=True)
    remote_id = models.CharField(max_length=100)
    status = models.CharField(max_length=40, default="UNPUBLISHED")
    places = models.IntegerField()
    budget = models.DecimalField(**MONEY)
    cost = models.DecimalField(**MONEY, help_text="Of the places that have been published.")
    costed_places = models.IntegerField(default=0)
    checked_at = models.DateTimeField(null=True)
    next_check_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.remote_id

    @property
    def is_published(self) -> bool:
        return self.status not in ("UNPUBLISHED", "SCHEDULED")


class Submission(models.Model):
    """As Prolific last reported it. The person's ID is not kept, so that an erased one does not come back."""

    listing = models.ForeignKey(Listing, models.CASCADE, related_name="submissions")
    remote_id = models.CharField(max_length=100)
    session = models.OneToOneField(Session, models.SET_NULL, null=True)
    status = models.CharField(max_length=40)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["listing", "remote_id"], name="one_row_per_submission")]

    def __str__(self) -> str:
        return self.remote_id
