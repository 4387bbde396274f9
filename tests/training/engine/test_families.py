"""What holds for every family of models, through the whole engine."""

import csv
import json
import re
import shutil

import jiwer
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from experiments.datasets.errors import InputError
from experiments.datasets.stimuli import StimuliSection
from tests.support import datasets
from tests.support.weights import all_weights, run_card, weights
from training.engine.arms import PERCEP_ARMS
from training.engine.device import choose_hardware
from training.engine.models.prednet import PredNet
from training.engine.models.shortcuts import shortcuts

FAMILIES = ["resnet", "vit", "prednet", "crnn", "trocr"]


def answers_of(folder):
    with (folder / "answers.csv").open() as file:
        return list(csv.DictReader(file))


def assert_card_gives_the_scores(folder, record, dataset):
    predict, files = run_card(folder), {stimulus.image: dataset.image_path(stimulus) for stimulus in dataset.stimuli}
    answers = answers_of(folder)
    expected, given = (
        [row["expected"] for row in answers],
        [predict(Image.open(files[row["image"]])) for row in answers],
    )
    assert given == [row["answer"] for row in answers] and len(given) == record.test_images
    if "top1" in record.metrics:
        assert record.metrics == {"top1": sum(map(str.__eq__, expected, given)) / len(given)}
    else:
        assert record.metrics == pytest.approx({"cer": jiwer.cer(expected, given), "wer": jiwer.wer(expected, given)})


@pytest.mark.parametrize("family", FAMILIES, indirect=True)
def test_one_changed_rt_changes_the_weights_and_no_lambda_is_control(sweep, family, glyphs, iam, tmp_path):
    settings = family | {"epochs": 1, "rt_max_ms": 4000.0, "arms": ["control", "psi"]}
    control, psi = all_weights(sweep(**settings))
    (without_lambda,) = all_weights(sweep("zero", **settings | {"arms": ["psi"], "psi_lambda": 0}))
    assert torch.equal(control, without_lambda) and not torch.equal(control, psi)

    def with_slower(split):
        slower = next(stimulus.image for stimulus in family["on"].stimuli if stimulus.split == split)
        make, source = (
            (datasets.line_dataset, iam) if family["on"].manifest.classes == 0 else (datasets.glyph_dataset, glyphs)
        )
        changed = make(source, tmp_path / "data", datasets.random_rts(slower=slower))
        return all_weights(sweep(split, **settings | {"arms": ["psi"], "on": changed}))[0]

    assert not torch.equal(psi, with_slower("train")) and torch.equal(psi, with_slower("test"))


@pytest.mark.parametrize("family", ["resnet", "prednet", "crnn", "trocr"], indirect=True)
def test_every_arm_trains_differently(sweep, family):
    arms = [arm for arm in PERCEP_ARMS if arm != "soft-labels" or family["on"].manifest.classes]
    trained = all_weights(sweep(**family, arms=arms, max_steps=2))
    assert len({vector.numpy().tobytes() for vector in trained}) == len(arms)


@pytest.mark.parametrize("mode", ["full", "lora", "head"])
@pytest.mark.parametrize("family", FAMILIES, indirect=True)
def test_each_card_gives_the_runs_answers_without_fechner(sweep, family, mode):
    ((folder, record),) = sweep(**family, mode=mode, arms=["psi"], epochs=3, precision="fp32").items()
    assert_card_gives_the_scores(folder, record, family["on"])
    assert record.dataset_hash == family["on"].hash and record.versions["torch"]
    assert record.device == str(choose_hardware(precision="fp32"))


@pytest.mark.parametrize("family", FAMILIES, indirect=True)
def test_transfers_go_both_ways_between_objects_and_text(sweep, family, dataset, lines):
    targets = [(lines, "head"), (dataset, "full")] if family["on"] is dataset else [(dataset, "head"), (lines, "lora")]
    runs = sweep(**family, arms=["control", "psi"], transfer=targets, epochs=1, precision="fp32")
    folders = list(runs)
    for (target, _), (control, psi) in zip(targets, [folders[2:4], folders[4:]], strict=True):
        assert not torch.equal(weights(control), weights(psi))
        assert_card_gives_the_scores(psi, runs[psi], target)


@pytest.mark.parametrize("model", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet", "prednet"])
def test_classifiers_learn(sweep, model):
    settings = {"epochs": 30, "batch_size": 16, "augment": model != "test_vit"}
    small = {"prednet": {"channels": [8, 16], "still_steps": 3}, "epochs": 15} if model == "prednet" else {}
    (record,) = sweep(models=[model], arms=["psi"], **settings | small).values()
    assert record.metrics["top1"] > 0.4  # chance is 0.125


def test_a_crnn_learns_to_read_lines_in_iams_layout(sweep, lines):
    ((folder, record),) = sweep(on=lines, models=["crnn-small"], arms=["psi"], epochs=12, batch_size=4).items()
    assert record.metrics["cer"] < 0.2 and "64 pixels high, at 8 pixels a frame" in record.inputs
    assert_card_gives_the_scores(folder, record, lines)


@pytest.mark.parametrize("family", ["trocr"], indirect=True)
def test_fine_tuning_lowers_a_decoders_error(sweep, family, tmp_path):
    (record,) = sweep(**family, arms=["psi"], epochs=25, learning_rate=3e-3).values()
    assert record.metrics["cer"] < min(0.8, record.original["cer"]) and record.architecture == "trocr"
    assert f",original,0,cer,,{record.original['cer']}" in (tmp_path / "out/results.csv").read_text()


def test_crowded_lines_get_narrower_frames(sweep, iam, tmp_path):
    shutil.copytree(iam.table.parent, tmp_path / "iam")
    for file in (tmp_path / "iam").rglob("*.png"):
        Image.open(file).resize((30, 64)).save(file)
    crowded = datasets.line_dataset(StimuliSection(images=tmp_path / "iam/lines", table=iam.table), tmp_path)
    (record,) = sweep(on=crowded, models=["crnn-small"], arms=["control"], epochs=1).values()
    assert "4 pixels a frame" in record.inputs


def test_prednet_has_the_published_size_and_cannot_see_the_future():
    assert sum(value.numel() for value in PredNet().parameters()) == 6_915_948
    network, frames = PredNet([4, 4]), torch.rand(1, 4, 3, 8, 8)
    changed = frames.clone()
    changed[:, 2] = 0
    same = [torch.equal(a.a_hat[0], b.a_hat[0]) for a, b in zip(*map(network.watch, (frames, changed)), strict=True)]
    assert same == [True, True, True, False]


def test_prednet_foresees_held_out_frames_and_its_arms_start_from_there(sweep, tmp_path):
    frames = datasets.write_moving_images(tmp_path / "frames")
    prednet = {"frames": str(frames), "channels": [8], "sequence_length": 5, "frame_epochs": 40, "still_steps": 3}
    runs = sweep(models=["prednet"], prednet=prednet, image_size=16, pretrained=True, mode="head", arms=["psi"])
    (pretrained, foresight), (classifier, _) = runs.items()
    assert foresight.metrics["next_frame_mse"] < 0.7 * foresight.metrics["last_frame_mse"]
    assert "frames/prednet/shared/seed-0/backbone.safetensors" in (classifier / "README.md").read_text()
    assert run_card(pretrained)([Image.open(frames / f"clip-0/{at}.png") for at in (5, 6)]).shape == (3, 16, 16)


@pytest.mark.parametrize("form", ["table", "timm folder", "earlier run"])
def test_a_local_checkpoint_is_the_start(sweep, tmp_path, form):
    (tmp_path / "mine").mkdir()
    given = timm.create_model("test_resnet", num_classes=7).state_dict()
    save_file(given, tmp_path / "mine/model.safetensors")
    (tmp_path / "mine/config.json").write_text(json.dumps({"architecture": "test_resnet"}))
    torch.save({"state_dict": {f"model.net.{name}": value for name, value in given.items()}}, tmp_path / "mine.pth")
    model = (
        {"checkpoint": str(tmp_path / "mine.pth"), "architecture": "test_resnet"}
        if form == "table"
        else str(tmp_path / "mine")
    )
    if form == "earlier run":
        (earlier,) = sweep("earlier", arms=["control"])
        model, given = str(earlier), load_file(earlier / "backbone.safetensors")
    ((folder, record),) = sweep(models=[model], pretrained=True, mode="head", arms=["control"]).items()
    assert record.run.model == ("test_resnet-control-seed-0" if form == "earlier run" else "mine")
    assert re.fullmatch(r"the checkpoint [\w.-]+ \(SHA-256 \w+…\)", record.started_from)
    frozen = load_file(folder.parents[1] / "frozen/backbone.safetensors")
    assert all(torch.equal(value, given[name]) for name, value in frozen.items())


def test_a_checkpoint_that_does_not_fit_or_has_changed_is_refused(sweep, tmp_path):
    settings = {"models": [{"checkpoint": str(tmp_path / "x.safetensors"), "architecture": "test_resnet"}]}
    given = timm.create_model("test_resnet").state_dict()
    save_file(given, tmp_path / "x.safetensors")
    sweep(**settings, pretrained=True, arms=["control"], max_steps=1)
    save_file({name: value for name, value in given.items() if "layer4" not in name}, tmp_path / "x.safetensors")
    with pytest.raises(InputError, match="another plan"):
        sweep(**settings, pretrained=True, arms=["control"], max_steps=1)
    with pytest.raises(InputError, match=r"no checkpoint of 'test_resnet'; it lacks layer4"):
        sweep("other", **settings, pretrained=True)
    save_file(given | {"layer1.0.conv1.weight": torch.ones(1)}, tmp_path / "x.safetensors")
    with pytest.raises(InputError, match="holds another network"):
        sweep("third", **settings, pretrained=True)
    (tmp_path / "x.safetensors").write_text("a,b")
    with pytest.raises(InputError, match="not a file of plain weights"):
        sweep("fourth", **settings, pretrained=True)


def test_lora_changes_weights_by_a_low_rank_and_nothing_else(sweep):
    (frozen,) = sweep("frozen", models=["test_vit"], arms=["control"], mode="head")
    (adapted,) = sweep(models=["test_vit"], arms=["control"], mode="lora", lora_rank=2)
    before = load_file(frozen.parents[1] / "frozen/backbone.safetensors")
    change = {name: value - before[name] for name, value in load_file(adapted / "backbone.safetensors").items()}
    assert torch.linalg.matrix_rank(change["blocks.0.attn.qkv.weight"], rtol=1e-3) == 2
    assert not change["pos_embed"].any() and not change["norm.weight"].any()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("model", ["test_resnet", "test_vit", "vit_tiny_patch16_224"])
def test_shortcuts_change_no_output_or_gradient(model, precision, monkeypatch):
    monkeypatch.setattr("training.engine.models.shortcuts.MANY_WEIGHTS", 1)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    network = timm.create_model(model, num_classes=0, **({"img_size": 32} if "vit" in model else {})).double()
    for value in network.parameters():
        value.data.normal_(0, 0.1)
    images, kinds = torch.randn(3, 3, 32, 32).double(), list(map(type, network.modules()))

    def results():
        features = network(images)
        return features, torch.autograd.grad(features.sin().sum(), network.parameters())

    with shortcuts(network, choose_hardware("cpu", precision), pooled=True):
        assert list(map(type, network.modules())) != kinds
        quicker = results()
    torch.testing.assert_close(quicker, results())
    assert list(map(type, network.modules())) == kinds
