from django.conf import settings
from django.db import models
from django.utils import timezone

DEFAULT_PROJECT = "Lab"


class Role(models.IntegerChoices):
    VIEWER = 1
    MEMBER = 2
    OWNER = 3


class Project(models.Model):
    """Every study, dataset and sweep belongs to one."""

    name = models.CharField(max_length=80, unique=True)
    currency = models.CharField(max_length=3, default="GBP", help_text="That of the recruiter's account.")
    prolific_token = models.TextField(blank=True, help_text="Encrypted with the server's secret key.")

    def __str__(self) -> str:
        return self.name


def default_project() -> Project:
    return Project.objects.get_or_create(name=DEFAULT_PROJECT)[0]


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.IntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_in_a_project")]

    def __str__(self) -> str:
        return f"{self.get_role_display()} of {self.project}"


class Deed(models.Model):
    """An entry in a project's log. It is never changed, and so holds no recruiter ID."""

    class Kind(models.TextChoices):
        PAID = "paid"
        RECRUITED = "recruited"
        EXCLUDED = "excluded"
        INCLUDED = "included"
        EXPORTED = "exported"
        ERASED = "erased"
        MANAGED = "managed"

    project = models.ForeignKey(Project, models.PROTECT, related_name="deeds")
    who = models.CharField(max_length=150)
    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.who}: {self.text}"
