from django.db import models

from experiments.studies.models import random_key


class Installation(models.Model):
    """The one row that ties a database to its files and its secret key."""

    key = models.CharField(max_length=16, default=random_key, help_text="The stored file `installation` repeats it.")
    secret_check = models.CharField(max_length=64)
    format_version = models.IntegerField()

    def __str__(self) -> str:
        return self.key
