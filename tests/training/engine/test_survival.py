"""Kills, lack of memory, and several processes. None may change the result."""

import json
import signal
import subprocess
import sys

import pytest
import torch

from experiments.datasets.errors import InputError
from tests.support.datasets import TINY
from tests.support.programs import eventually
from tests.support.weights import all_weights, weights
from training.engine import checkpoint, descent
from training.engine.events import Notice, Point
from training.engine.learner import Learner
from training.engine.memory import MicroBatch

SAVING_OFTEN = """
from training.engine import __main__, checkpoint
checkpoint.EVERY_S, checkpoint.MAX_SHARE_OF_TIME = 0, 0.5
raise SystemExit(__main__.main())
"""
SHORT_OF_MEMORY = """
import psutil, resource, torch
from training.engine.memory import MicroBatch, refuse_what_does_not_fit
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2 * 2**30, resource.RLIM_INFINITY))
refuse_what_does_not_fit(1)
MicroBatch(3, print).fitting(lambda size: torch.empty(size**3 * 2**29, dtype=torch.uint8), 3)
"""
# No batch norm, whose statistics depend on what shares a pass.
EXACT = {"models": ["test_vit"], "arms": ["psi", "psi-weighted"], "precision": "fp32", "learning_rate": 1e-4}


def plan_file(folder, dataset, **train):
    (folder / "plan.json").write_text(json.dumps({"dataset": str(dataset.folder), "train": TINY | train}))
    return folder / "plan.json"


def assert_close(ours, theirs, start):
    """Against how far training has moved the weights."""
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine - other).norm() < 0.01 * (other - start).norm()


@pytest.fixture
def start(sweep):
    return all_weights(sweep("start", **EXACT | {"arms": ["control"], "learning_rate": 1e-12, "max_steps": 1}))[0]


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("resnet", {"source_epochs": 2, "psi_lambda": [0.3, 1]}),
        ("resnet", {"mode": "head"}),
        ("vit", {"mode": "lora"}),
        ("prednet", {}),
        ("crnn", {}),
        ("trocr", {"mode": "head"}),
    ],
    indirect=["family"],
)
def test_an_interrupted_sweep_repeats_no_step_and_gives_the_same_result(sweep, family, settings, monkeypatch):
    steps, settings = [], family | settings | {"arms": ["control", "psi+dropout"], "batch_size": 16}
    real_step = descent.Descent.step
    monkeypatch.setattr(descent.Descent, "step", lambda *given: steps.append(1) or real_step(*given))
    straight = sweep("straight", **settings)
    needed = len(steps)

    def step_or_stop(*given):
        steps.append(1)
        if len(steps) % 6 == 0:
            raise KeyboardInterrupt
        return real_step(*given)

    steps.clear()
    monkeypatch.setattr(descent.Descent, "step", step_or_stop)
    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", True)
    for stops in range(needed):  # noqa: B007
        events = []
        try:
            resumed = sweep(emit=events.append, **settings)
            break
        except KeyboardInterrupt:
            continue
    assert stops > 0 and len(steps) - stops == needed
    assert all(map(torch.equal, all_weights(resumed), all_weights(straight)))
    assert [run.validation_losses for run in resumed.values()] == [run.validation_losses for run in straight.values()]
    assert next(event.step for event in events if isinstance(event, Point)) == 1  # the dashboard gets the whole curve


def test_a_killed_process_resumes_to_the_same_result(sweep, dataset, tmp_path):
    settings = {"arms": ["psi+dropout"], "epochs": 40}
    command = [sys.executable, "-c", SAVING_OFTEN, plan_file(tmp_path, dataset, **settings), "--out", tmp_path / "out"]
    with subprocess.Popen(command) as engine:
        eventually(lambda: any((tmp_path / "out/unfinished").glob("*/*/0")), 60)
        engine.kill()
    assert engine.returncode == -signal.SIGKILL and not (tmp_path / "out/models").exists()
    assert torch.equal(*all_weights(sweep(**settings)), *all_weights(sweep("straight", **settings)))
    assert not (tmp_path / "out/unfinished").exists()
    with pytest.raises(InputError, match="another plan"):
        sweep(epochs=3)


def test_too_little_memory_lowers_the_pass_and_keeps_the_batch(sweep, start, monkeypatch):
    whole, events, most = sweep("whole", **EXACT), [], 5
    forward = Learner.forward

    def with_little_memory(learner, rows, draws):
        if len(rows) > most:
            torch.empty(2**60, dtype=torch.uint8)
        return forward(learner, rows, draws)

    monkeypatch.setattr(Learner, "forward", with_little_memory)
    divided = sweep(emit=events.append, **EXACT)
    assert_close(all_weights(divided), all_weights(whole), start)
    assert {(record.batch_size, record.micro_batch_size) for record in divided.values()} == {(32, 4)}
    assert "in passes of 4" in [event for event in events if isinstance(event, Notice)][-1].text
    most = 0
    with pytest.raises(InputError, match="even for one image"):
        sweep("hopeless", **EXACT)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's data")
def test_linux_refuses_what_would_not_fit():
    done = subprocess.run([sys.executable, "-c", SHORT_OF_MEMORY], capture_output=True, text=True)
    assert done.stdout.split() == ["2", "1"] and done.returncode == 0, done.stderr


def test_kernels_that_found_no_memory_are_not_tried_again(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", True)

    def work(size):
        if torch.backends.mkldnn.enabled:
            raise RuntimeError("could not create a primitive")
        return size

    assert MicroBatch(8, lambda size: None).fitting(work, 8) == 4


@pytest.mark.parametrize("arm", ["psi-weighted", "psi+dropout"])
def test_two_cores_give_one_result_every_time_and_the_same_model_as_one(sweep, start, arm):
    settings, cores = EXACT | {"arms": [arm], "device": "cpu"}, torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = all_weights(sweep("alone", **settings))
        torch.set_num_threads(2)
        first, second = (all_weights(sweep(out, **settings)) for out in ("first", "second"))
    finally:
        torch.set_num_threads(cores)
    assert torch.equal(*first, *second)
    assert_close(first, alone, start)


def test_two_processes_train_the_same_model_as_one(sweep, start, dataset, tmp_path):
    alone = sweep("alone", device="cpu", **EXACT)
    file = plan_file(tmp_path, dataset, device="cpu", processes=2, micro_batch_size=9, **EXACT)
    done = subprocess.run(
        [sys.executable, "-m", "training.engine", file, "--out", tmp_path / "out"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("2 processes") == 1
    together = [tmp_path / "out" / folder.relative_to(tmp_path / "alone") for folder in alone]
    assert_close(map(weights, together), all_weights(alone), start)
    for folder, record in zip(together, alone.values(), strict=True):
        stored = json.loads((folder / "run.json").read_bytes())
        assert (stored["processes"], stored["metrics"]) == (2, record.metrics)
