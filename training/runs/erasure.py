"""Carrying a withdrawal through to the datasets that hold the person's trials."""

from contextlib import suppress

from django.db.models import Q, QuerySet
from django.utils import timezone

from experiments.datasets.errors import InputError
from experiments.payments.models import Entry
from experiments.studies.models import Erasure
from training.runs.exports import queue_export
from training.runs.jobs import cancel
from training.runs.models import Dataset, Job, Sweep
from training.runs.stored import delete_dataset


def carry_out_erasures() -> None:
    """Safe to repeat after a crash. Each removed dataset is replaced by a new version, if anybody is left."""
    for erasure in Erasure.objects.filter(finished_at__isnull=True).select_related("session__study"):
        study, pseudonym = erasure.session.study, erasure.session.pseudonym
        Entry.objects.filter(session=erasure.session, kind=Entry.Kind.BONUS).update(note="")  # it may name them
        # An export that is running may have read the trials already. It is looked at once it has ended.
        exporting = study.datasets.filter(status=Job.Status.RUNNING).exists()
        for dataset in study.datasets.filter(status=Job.Status.DONE).exclude(hash__in=erasure.hashes):
            if dataset.tables.has_participant(pseudonym):
                erasure.hashes.append(dataset.hash)
        # What a failed export left may be too incomplete to be read.
        leftovers = study.datasets.exclude(status__in=[Job.Status.DONE, Job.Status.RUNNING, Job.Status.ERASED])
        erasure.hashes += leftovers.exclude(hash__in=["", *erasure.hashes]).values_list("hash", flat=True)
        erasure.save(update_fields=["hashes"])

        Dataset.objects.filter(hash__in=erasure.hashes).update(status=Job.Status.ERASED)
        for sweep in sweeps_trained_on(erasure.hashes):
            cancel(sweep)
        for digest in erasure.hashes:
            delete_dataset(digest)
        if erasure.hashes:
            with suppress(InputError):
                queue_export(study, by="Fechner, after an erasure")
        if not exporting:
            Erasure.objects.filter(pk=erasure.pk).update(finished_at=timezone.now())


def sweeps_trained_on(hashes: list[str]) -> QuerySet[Sweep]:
    """Their weights cannot be cleaned, so they are kept and listed."""
    return Sweep.objects.filter(Q(dataset__hash__in=hashes) | Q(targets__hash__in=hashes)).distinct()


def awaits_erasure(dataset: Dataset) -> bool:
    """Until a worker has looked, a dataset may hold somebody who has withdrawn."""
    return Erasure.objects.filter(finished_at__isnull=True, session__study__datasets=dataset).exists()


def is_offered(dataset: Dataset) -> bool:
    return dataset.status == Job.Status.DONE and not awaits_erasure(dataset)
