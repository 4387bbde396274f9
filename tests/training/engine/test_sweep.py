import contextlib
import csv
import re
import subprocess
import sys

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from experiments.datasets.errors import InputError
from tests.support.datasets import TINY, glyph_dataset
from training.engine import image_cache
from training.engine.config import Plan
from training.engine.device import choose_hardware
from training.engine.events import Point, Started
from training.engine.grid import all_records
from training.engine.results import run_folder
from training.engine.sweep import run_sweep


@pytest.fixture(scope="module")
def dataset(glyphs, tmp_path_factory):
    return glyph_dataset(glyphs, tmp_path_factory.mktemp("engine"))


@pytest.fixture
def sweep(dataset, tmp_path):
    def run(out="out", transfer=(), emit=lambda event: None, on=dataset, **train):
        transfers = [{"name": mode, "mode": mode, "epochs": 3, "dataset": dataset.folder} for mode in transfer]
        plan = Plan.model_validate(
            {"dataset": on.folder, "train": TINY | {"device": "cpu"} | train, "transfer": transfers}
        )
        run_sweep(plan, tmp_path / out, tmp_path / "cache", emit)
        return {run_folder(tmp_path / out, record.run): record for record in all_records(plan, tmp_path / out)}

    return run


def heads(runs):
    return [load_file(folder / "head.safetensors")["weight"] for folder in runs]


@pytest.mark.parametrize("mode", ["full", "head"])
def test_arms_differ_through_the_rts_and_nothing_else(sweep, mode):
    control, psi, shuffled = heads(sweep(mode=mode))
    assert not (torch.allclose(control, psi) or torch.allclose(psi, shuffled))
    assert all(torch.equal(control, head) for head in heads(sweep("no-penalty", mode=mode, psi_lambda=0)))


def test_seeds_differ(sweep):
    assert not torch.allclose(*heads(sweep(arms=["control"], seeds=2)))


@pytest.mark.parametrize("model", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet"])
def test_any_family_learns(sweep, model):
    (record,) = sweep(models=[model], arms=["psi"], epochs=30, batch_size=16, augment=model != "test_vit").values()
    assert record.metrics["top1"] > 0.4  # chance is 0.125


@pytest.mark.parametrize(("mode", "transfer"), [("full", ["head", "full"]), ("head", [])])
def test_each_card_loads_its_weights_and_reproduces_the_score(sweep, dataset, mode, transfer):
    held_out = [stimulus for stimulus in dataset.stimuli if stimulus.split == "test"]
    for folder, record in sweep(mode=mode, transfer=transfer, arms=["psi"], epochs=8, precision="fp32").items():
        code, card = re.search(r"```python\n(.*)```", (folder / "README.md").read_text(), re.DOTALL)[1], {}
        with contextlib.chdir(folder):
            exec(code, card)
        images = torch.stack([card["preprocess"](Image.open(dataset.image_path(s)).convert("RGB")) for s in held_out])
        answers = [record.classes[at] for at in card["model"](images).argmax(dim=1)]
        assert (
            sum(answer == s.label for answer, s in zip(answers, held_out, strict=True)) / 16 == record.metrics["top1"]
        )
        assert (folder / "backbone.safetensors").exists() == (record.mode == "full")


def test_a_transfer_starts_from_its_own_arm(sweep):
    _, _, after_control, after_psi = heads(sweep(arms=["control", "psi"], transfer=["head"]))
    assert not torch.allclose(after_control, after_psi)


def test_an_interrupted_sweep_resumes_to_the_same_result(sweep):
    def stop_in_psi(event):
        if isinstance(event, Point) and event.run.arm == "psi":
            raise KeyboardInterrupt

    settings, events = {"transfer": ["head"], "source_epochs": 1}, []
    with pytest.raises(KeyboardInterrupt):
        sweep(emit=stop_in_psi, **settings)
    resumed = heads(sweep(emit=events.append, **settings))
    started = [event.run.arm for event in events if isinstance(event, Started)]
    assert started == ["shared", "psi", "psi", "psi-shuffled", "psi-shuffled"]
    assert all(map(torch.equal, resumed, heads(sweep("straight", **settings))))
    with pytest.raises(InputError, match="another plan"):
        sweep(epochs=3)


def test_images_are_decoded_once(sweep, monkeypatch):
    decoded = []
    monkeypatch.setattr(
        image_cache, "_decode", lambda *image, real=image_cache._decode: decoded.append(1) or real(*image)
    )
    sweep(seeds=2, transfer=["head"])
    assert len(decoded) == 80


def test_max_steps_holds_for_every_arm(sweep):
    events = []
    sweep(epochs=50, max_steps=3, emit=events.append)
    assert [event.step for event in events if isinstance(event, Point)] == [1, 2, 3] * 3


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_trains(sweep, precision):
    events = []
    settings = {"models": ["test_vit"], "arms": ["psi"], "epochs": 30, "batch_size": 16, "augment": False}
    (record,) = sweep(precision=precision, emit=events.append, **settings).values()
    losses = [event.values["train_loss"] for event in events if "train_loss" in getattr(event, "values", {})]
    assert record.device == f"CPU, {precision}" and losses[-1] < 0.9 * losses[0]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_is_chosen_and_learns_in_mixed_precision(sweep):
    assert (choose_hardware().device.type, choose_hardware().precision != "fp32") == ("cuda", True)
    source, transferred = sweep(device="auto", arms=["psi"], epochs=30, batch_size=16, transfer=["head"]).values()
    assert source.metrics["top1"] > 0.4 and not transferred.device.startswith("CPU")


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"models": ["resnet18.a1_in1"]}, "the nearest known is 'resnet18.a1_in1k'"),
        ({"models": ["resnet81"]}, "timm has no model 'resnet81'"),
        (
            {"models": ["vit_tiny_patch16_224"], "crop_size": 48},
            "crop_size: 'vit_tiny_patch16_224' cannot take 48 pixels",
        ),
        ({"learning_rate": 1e30}, "finite"),
    ],
)
def test_failures_have_reasons(sweep, train, message):
    with pytest.raises(InputError, match=message):
        sweep(**train)


def test_psi_without_any_rt_is_refused(sweep, glyphs, tmp_path):
    with pytest.raises(InputError, match="no training image has an RT"):
        sweep(on=glyph_dataset(glyphs, tmp_path, timed=False))


def test_the_engine_runs_alone_without_django(dataset, tmp_path):
    (tmp_path / "django.py").write_text("raise ImportError('this host has no Django')")
    train = "models = ['test_resnet']\npretrained = false\nimage_size = 32\nseeds = 2\nmode = 'head'"
    (tmp_path / "plan.toml").write_text(f"dataset = '{dataset.folder}'\n[train]\n{train}")
    done = subprocess.run(
        [sys.executable, "-m", "training.engine", "plan.toml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    with (tmp_path / "results/plan/comparisons.csv").open() as file:
        pairs = [(row["arm"], row["baseline"]) for row in csv.DictReader(file)]
    assert pairs == [("psi", "control"), ("psi", "psi-shuffled"), ("psi-shuffled", "control")]
