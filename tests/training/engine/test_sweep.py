import csv
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from tests.support.datasets import glyph_dataset
from tests.support.weights import all_weights
from training.engine import stage
from training.engine.arms import PERCEP_ARMS
from training.engine.config import TrainSection
from training.engine.defaults import CLASSES
from training.engine.device import choose_hardware
from training.engine.events import Activity, Point, Started
from training.engine.inputs import batches
from training.engine.schedule import Schedule
from training.engine.sequences import find_clips
from training.engine.tuning import candidates


def test_seeds_differ(sweep):
    assert not torch.allclose(*all_weights(sweep(arms=["control"], seeds=2)))


def test_heads_learn_side_by_side_as_they_would_alone(sweep, monkeypatch):
    settings = {"mode": "head", "arms": list(PERCEP_ARMS), "psi_lambda": [0.1, 1], "epochs": 3, "precision": "fp32"}
    together = sweep(**settings)
    monkeypatch.setattr(stage, "SIDE_BY_SIDE_PARAMETERS", 1)
    alone = sweep("alone", **settings)
    torch.testing.assert_close(all_weights(together), all_weights(alone), atol=1e-3, rtol=1e-3)
    assert len({vector.numpy().tobytes() for vector in all_weights(together)}) == len(PERCEP_ARMS)


@pytest.mark.parametrize("mode", ["full", "head"])
def test_each_arm_keeps_its_best_settings_on_validation_data(sweep, mode):
    runs = sweep(mode=mode, arms=["control", "psi"], psi_lambda=[30, 0.1, 10], epochs=6)
    for record in runs.values():
        best = min(record.attempts, key=lambda attempt: attempt.validation["loss"])
        assert record.settings == best.settings and len(record.attempts) == 3
        assert min(loss for _, loss in record.validation_losses) == best.validation["loss"]
    chosen = sweep("chosen", mode=mode, arms=["psi"], psi_lambda=record.settings.psi_lambda, epochs=6)
    torch.testing.assert_close(all_weights(runs)[1], all_weights(chosen)[0], atol=1e-3, rtol=1e-3)


grids = st.lists(st.sampled_from([0.1, 0.2, 0.4, 0.5, 0.8]), min_size=1, max_size=3, unique=True)


@given(grids, grids, grids, grids)
def test_every_arm_has_the_same_budget(rates, strengths, factors, dropouts):
    tried = candidates(
        list(PERCEP_ARMS), TrainSection(psi_lambda=strengths, psi_c=factors, dropout=dropouts), rates, CLASSES
    )
    budget = len(rates) * len(strengths) * len(factors) * len(dropouts)
    assert {len(set(settings)) for settings in tried.values()} == {budget}
    assert tried["psi"] == tried["psi-shuffled"] == tried["psi-constant"]
    assert {settings.learning_rate for settings in tried["control"]} >= set(rates)


@given(st.integers(2, 80), st.integers(2, 40), st.integers(0, 30), st.booleans())
def test_an_epoch_has_each_row_once_and_any_step_can_be_resumed(count, batch_size, done, bucketed):
    rows, widths = 2 * torch.arange(count), 32 * (1 + torch.arange(2 * count) % 7) if bucketed else None
    schedule = Schedule(rows, widths, 2, batch_size, None, True, (0, 0))
    steps = list(schedule.after(0))
    assert torch.equal(torch.cat([batch for _, batch, _ in steps[schedule.per_epoch :]]).sort().values, rows)
    assert all(2 <= len(batch) <= max(3, batch_size) for _, batch, _ in steps)
    torch.testing.assert_close(list(schedule.after(done)), steps[done:], atol=0, rtol=0)
    tested = batches.testing_batches(rows, batch_size, widths)
    assert torch.equal(torch.cat(tested).sort().values, rows)
    assert not bucketed or all(len(widths[batch].unique()) == 1 for batch in tested)


def test_bucketing_saves_padding():
    widths = torch.randint(100, 900, (800,), generator=torch.Generator().manual_seed(0))
    bucketed = batches.training_batches(torch.arange(800), 100, widths, torch.Generator().manual_seed(0))
    assert sum(8 * widths[batch].max() for batch in bucketed) < 1.1 * widths.sum()


@given(st.lists(st.integers(4, 30), min_size=6, max_size=12), st.integers(0, 9))
def test_clips_keep_their_order_and_their_sequence_in_one_split(lengths, seed):
    paths = [f"drive {number}/f{frame}.png" for number, length in enumerate(lengths) for frame in range(length)]
    ordered, starts = find_clips("frames", sorted(paths), 4, seed)
    folders = [{ordered[start].partition("/")[0] for start in of_split} for of_split in starts.values()]
    assert sum(map(len, folders)) == len(lengths)
    for start in (start for of_split in starts.values() for start in of_split):
        first = paths.index(ordered[start])
        assert ordered[start : start + 4] == paths[first : first + 4] and "f0." not in "".join(
            ordered[start + 1 : start + 4]
        )


def test_shared_work_is_done_once(sweep, dataset):
    def done(events, text):
        return sum(isinstance(event, Activity) and (event.text, event.done) == (text, 80) for event in events)

    events = []
    sweep(seeds=2, source_epochs=1, transfer=[(dataset, "full")], emit=events.append)
    assert done(events, "Decoding images") == 1
    assert [event.run.seed for event in events if isinstance(event, Started) and event.run.arm == "shared"] == [0, 1]
    events.clear()
    sweep("heads", seeds=2, mode="head", emit=events.append)
    assert (done(events, "Decoding images"), done(events, "Computing features")) == (0, 1)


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
    assert record.device.endswith(f", {precision}") and losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize("family", ["resnet", "prednet", "crnn", "trocr"], indirect=True)
def test_every_family_follows_fp32_in_bf16(sweep, family):
    low, high = (
        next(iter(sweep(p, **family, arms=["psi"], max_steps=2, precision=p).values())) for p in ("bf16", "fp32")
    )
    assert low.validation_losses[0][1] == pytest.approx(high.validation_losses[0][1], rel=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("family", ["resnet", "vit", "prednet", "crnn", "trocr"], indirect=True)
def test_a_gpu_is_chosen_and_learns_in_mixed_precision(sweep, family, dataset):
    assert (choose_hardware().device.type, choose_hardware().precision != "fp32") == ("cuda", True)
    source, transferred = sweep(**family, device="auto", arms=["psi"], epochs=20, transfer=[(dataset, "head")]).values()
    losses = [loss for _, loss in source.validation_losses]
    assert min(losses) < losses[0] and not transferred.device.startswith("CPU")


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"models": ["resnet18.a1_in1"]}, "the nearest known is 'resnet18.a1_in1k'"),
        ({"models": ["resnet81"]}, "timm has no model 'resnet81'"),
        ({"models": ["crnn_small"]}, "the nearest known is 'crnn-small'"),
        ({"models": ["prednet"], "image_size": 36}, "needs a multiple of 8"),
        (
            {"models": ["vit_tiny_patch16_224"], "crop_size": 48},
            "crop_size: 'vit_tiny_patch16_224' cannot take 48 pixels",
        ),
        ({"learning_rate": 1e30}, "control · seed 0: the loss stopped being a finite number"),
    ],
)
def test_failures_have_reasons(sweep, train, message):
    with pytest.raises(InputError, match=message):
        sweep(**train)


def test_arms_and_models_that_cannot_apply_are_refused(sweep, glyphs, lines, tmp_path):
    with pytest.raises(InputError, match="no training image has an RT"):
        sweep(on=glyph_dataset(glyphs, tmp_path, lambda at, stimulus: None))
    with pytest.raises(InputError, match="choices among classes"):
        sweep(on=lines, arms=["soft-labels"])
    with pytest.raises(InputError, match="cannot read lines"):
        sweep(on=lines, models=["mixer_s32_224"])
    with pytest.raises(ValidationError, match="would leave random"):
        sweep(models=["crnn-small"], pretrained=True, mode="head")


@pytest.mark.parametrize(
    "train",
    [
        {"models": ["/etc/hostname"]},
        {"models": ["../x"]},
        {"models": ["local-dir:x"]},
        {"models": [{"checkpoint": __file__, "architecture": "resnet18"}]},
        {"models": ["prednet"], "prednet": {"frames": "."}},
    ],
)
def test_only_a_file_may_name_files(train):
    with pytest.raises(ValidationError, match=r"not a model's name|only an experiment file"):
        TrainSection.model_validate(train)


def test_the_engine_runs_alone_without_django(dataset, tmp_path):
    (tmp_path / "django.py").write_text("raise ImportError('this host has no Django')")
    train = "models = ['test_resnet']\npretrained = false\nimage_size = 32\nseeds = 2\nmode = 'head'"
    (tmp_path / "plan.toml").write_text(f"dataset = '{dataset.folder}'\n[train]\n{train}")
    done = subprocess.run(
        [sys.executable, "-m", "training.engine", "plan.toml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    with (tmp_path / "results/plan/comparisons.csv").open() as file:
        baselines = [row["baseline"] for row in csv.DictReader(file) if row["arm"] == "psi"]
    assert baselines == ["control", "psi-shuffled", "psi-constant"]
