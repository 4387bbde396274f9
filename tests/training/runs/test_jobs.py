import time
from datetime import timedelta

import pytest
from django.utils import timezone

from experiments.datasets.errors import InputError
from experiments.projects.models import default_project
from experiments.studies.endings import withdraw
from tests.support.programs import eventually
from tests.support.studies import Person, make_study
from training.runs import jobs
from training.runs.erasure import carry_out_erasures
from training.runs.exports import queue_export, run_export
from training.runs.foreground import see_through
from training.runs.models import Dataset

pytestmark = pytest.mark.django_db(transaction=True)


def queued_job():
    return Dataset.objects.create(project=default_project())


def status():
    return Dataset.objects.get().status


def until_interrupted(claim):
    for _ in range(100):
        claim.check()
        time.sleep(0.05)


def test_a_job_that_two_workers_see_runs_once():
    queued_job()
    ran = []
    for seen in [Dataset.objects.get(), Dataset.objects.get()]:
        jobs.execute(seen, lambda job, claim: ran.append(status()))
    assert (ran, status()) == (["running"], "done")


@pytest.mark.parametrize(
    ("error", "reason"), [(InputError("no images"), "no images"), (KeyError("x"), "KeyError: 'x'")]
)
def test_a_failure_keeps_its_reason(error, reason):
    def fail(job, claim):
        raise error

    jobs.execute(queued_job(), fail)
    assert (status(), Dataset.objects.get().error) == ("failed", reason)


def test_cancel_stops_running_work_and_requeue_lets_it_run_again():
    jobs.execute(job := queued_job(), lambda job, claim: (jobs.cancel(job), until_interrupted(claim)))
    assert status() == "cancelled"
    jobs.requeue(job)
    jobs.execute(job, lambda job, claim: (time.sleep(2 * jobs.HEARTBEAT_S), claim.check()))
    assert status() == "done"


def test_a_dead_workers_job_is_queued_again_but_not_for_ever():
    queued_job()
    outcomes = []
    for _ in range(jobs.MAX_CRASHES):
        Dataset.objects.update(status="running", heartbeat_at=timezone.now())
        jobs.recover_lost(Dataset)
        assert status() == "running"
        Dataset.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
        jobs.recover_lost(Dataset)
        outcomes.append(status())
    assert outcomes == ["queued", "queued", "failed"]


def test_a_worker_that_lost_its_claim_stops_and_changes_nothing():
    def overtaken(job, claim):
        first_beat = Dataset.objects.get().heartbeat_at
        eventually(lambda: Dataset.objects.get().heartbeat_at > first_beat)
        Dataset.objects.update(attempt=job.attempt + 1)
        until_interrupted(claim)
        pytest.fail("was not interrupted")

    jobs.execute(queued_job(), overtaken)
    assert status() == "running"


def test_a_study_is_exported_again_only_when_it_has_changed(glyphs):
    study = make_study(glyphs)
    with pytest.raises(InputError, match="nothing to export"):
        queue_export(study)
    Person(study, "5f3a-recruiter-id").consent().finish()
    see_through(first := queue_export(study))
    assert queue_export(study) == first
    assert not any(b"5f3a-recruiter-id" in file.read_bytes() for file in first.frozen.folder.glob("*.*"))

    Person(study).consent().finish()
    see_through(second := queue_export(study))
    assert (first.frozen.manifest.trials, second.frozen.manifest.trials) == (6, 12)


@pytest.mark.parametrize("is_tried_again_first", [False, True])
def test_an_erasure_reaches_what_a_failed_export_left(glyphs, monkeypatch, settings, tmp_path, is_tried_again_first):
    settings.DATASETS = settings.FECHNER_HOME / tmp_path.name
    study = make_study(glyphs)
    leaver, _ = (Person(study).consent().finish() for _ in range(2))
    with monkeypatch.context() as broken:
        broken.setattr("training.runs.exports.put_dataset", lambda frozen: 1 / 0)
        jobs.execute(queue_export(study), run_export)
    (left,) = settings.DATASETS.iterdir()
    assert status() == "failed"

    withdraw(leaver)
    if is_tried_again_first:
        jobs.requeue(again := Dataset.objects.get())
        jobs.execute(again, run_export)
        assert status() == "done"
    carry_out_erasures()
    assert not left.exists()
