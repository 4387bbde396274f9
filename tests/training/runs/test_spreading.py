"""Dividing sweeps among devices. The GPUs are a fake nvidia-smi's, so none of this shows that CUDA works."""

import os
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.hosting.outages import shutting_down
from experiments.projects.models import default_project
from tests.support.programs import eventually
from training.engine.config import TrainSection
from training.engine.events import Finished, Run
from training.engine.grid import pieces_of, planned_runs
from training.engine.plan import Plan, Transfer
from training.runs import crew, devices, jobs
from training.runs.journal import Journal
from training.runs.models import Dataset, Piece, Sweep, Worker

pytestmark = pytest.mark.django_db(transaction=True)
LISTED = "GPU-aaa, Model 9, 80000 MiB\nGPU-bbb, Model 9, 80000 MiB\nGPU-ccc, Model 2, 8000 MiB"


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{LISTED}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv(devices.VISIBLE, raising=False)
    devices.gpus.cache_clear()
    yield
    devices.gpus.cache_clear()


@pytest.mark.parametrize(
    ("visible", "uuids"), [("2,0", ["GPU-ccc", "GPU-aaa"]), ("GPU-b", ["GPU-bbb"]), ("", []), ("-1", [])]
)
def test_a_worker_keeps_to_the_gpus_that_it_was_given(three_gpus, monkeypatch, visible, uuids):
    monkeypatch.setenv(devices.VISIBLE, visible)
    assert [gpu.uuid for gpu in devices.gpus()] == uuids


def new_sweep(**train):
    dataset = Dataset.objects.create(project=default_project(), status="done")
    return Sweep.objects.create(project=dataset.project, dataset=dataset, plan={"train": train})


@pytest.fixture
def shifts(monkeypatch):
    """What a real crew sets each device to. Each shift lasts until the test ends it."""
    begun, may_end = [], {}

    def shift(role, sweep, uuids):
        begun.append((role, sweep.pk, uuids))
        may_end.setdefault(sweep.pk, threading.Event()).wait(20)

    monkeypatch.setattr(crew, "LOOK_EVERY_S", 0.05)
    monkeypatch.setattr(crew, "lead", lambda sweep, held, devices: shift("lead", sweep, [d.uuid for d in devices]))
    monkeypatch.setattr(
        crew, "help_with", lambda sweep, first, one: (shift("help", sweep, [one.uuid]), first[1].end("done"))
    )
    working = []
    yield lambda: (working.append(crew.Crew(["training"])), (begun, may_end))[1]
    shutting_down.set()
    for event in may_end.values():
        event.set()
    working[0].join(10)
    shutting_down.clear()


def test_each_gpu_gets_one_run_and_only_equal_ones_share_a_sweep(three_gpus, shifts):
    first = new_sweep()
    Piece.objects.bulk_create(Piece(sweep=first, number=at) for at in range(5))
    begun, may_end = shifts()
    eventually(lambda: len(begun) == 2)
    wide, narrow = new_sweep(processes=2), new_sweep()
    with pytest.raises(AssertionError):  # the free GPU waits for the older sweep, which needs two
        eventually(lambda: len(begun) > 2, 0.3)
    assert sorted(begun) == [("help", first.pk, ["GPU-bbb"]), ("lead", first.pk, ["GPU-aaa"])]
    Piece.objects.update(status="done")
    may_end[first.pk].set()
    eventually(lambda: len(begun) == 4)
    assert {pk: len(uuids) for _, pk, uuids in begun[2:]} == {wide.pk: 2, narrow.pk: 1}
    assert Counter(uuid for *_, uuids in begun[2:] for uuid in uuids) == dict.fromkeys(
        ["GPU-aaa", "GPU-bbb", "GPU-ccc"], 1
    )


def test_a_cpu_leaves_sweeps_to_a_living_gpu_worker(shifts, monkeypatch):
    monkeypatch.setattr(crew, "gpus", list)
    Worker.objects.create(name="elsewhere", gpus=1)
    for_any, for_cpu = new_sweep(), new_sweep(device="cpu")
    begun, may_end = shifts()
    assert eventually(lambda: begun)[0][1] == for_cpu.pk
    Worker.objects.all().delete()
    may_end[for_cpu.pk].set()
    assert eventually(lambda: begun[1:])[0][1] == for_any.pk


def test_a_runs_end_is_stored_once_and_forgives_earlier_crashes():
    sweep, end = new_sweep(), Finished(run=Run(dataset="source", model="m", arm="psi", seed=0), metrics={})
    Sweep.objects.update(crashes=2)
    for journal in (Journal(sweep), Journal(sweep)):
        journal.write([end, end.model_copy()])
    assert sweep.events.count() == 1 and Sweep.objects.get().crashes == 0


def test_a_killed_trainer_is_tried_again_but_not_for_ever():
    def killed(job, claim):
        raise jobs.Crashed("The trainer was stopped by SIGKILL.")

    sweep, outcomes = new_sweep(), []
    for _ in range(jobs.MAX_CRASHES):
        jobs.execute(sweep, killed)
        sweep.refresh_from_db()
        outcomes.append(sweep.status)
    assert outcomes == ["queued", "queued", "failed"] and "SIGKILL. It has been tried 3 times" in sweep.error


@given(st.integers(1, 4), st.sampled_from(["full", "lora", "head"]), st.integers(0, 1), st.integers(0, 2))
def test_pieces_hold_each_run_once_and_each_transfer_with_its_source(seeds, mode, source_epochs, transfers):
    train = TrainSection(models=["resnet18", "resnet50"], seeds=seeds, mode=mode, source_epochs=source_epochs)
    moves = [Transfer.model_construct(name=f"to {number}") for number in range(transfers)]
    pieces = pieces_of(plan := Plan.model_construct(train=train, transfer=moves))
    assert Counter(run for piece in pieces for run in piece) == Counter(planned_runs(plan))
    assert all(run.model_copy(update={"dataset": "source"}) in piece for piece in pieces for run in piece)
    assert len(pieces) == 2 * seeds * (1 if mode == "head" or source_epochs else len(train.arms))
