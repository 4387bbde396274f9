"""Evaluations within a sweep: whom they measure, what they share, and what they keep."""

import csv
import sys
import types
import zipfile
from importlib import import_module

import numpy as np
import pytest
import torch
from PIL import Image
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from tests.support.weights import run_card
from training.engine import brainscore
from training.engine.agenda import agenda_of
from training.engine.evaluations import corruptions
from training.engine.events import Evaluated, Point
from training.engine.inputs.squares import Squares
from training.engine.plan import Plan

ON_LABELS = [
    {"kind": "few-shot", "name": "glyphs", "shots": [1, 2], "draws": 2, "c": 1.0},
    {"kind": "anomaly", "name": "glyphs", "k": 2},
    {"kind": "geometry", "name": "glyphs", "k": 1},
]
FOG = {"kind": "corruptions", "corruptions": ["fog", "pixelate"], "severities": [1, 5]}


def results(out):
    rows = csv.DictReader((out / "results.csv").read_text().splitlines())
    return {tuple(row.values())[:-1]: float(row["value"]) for row in rows}


@pytest.fixture
def shown(monkeypatch):
    sizes, real = [], Squares.batch
    monkeypatch.setattr(Squares, "batch", lambda self, rows, *more: sizes.append(len(rows)) or real(self, rows, *more))
    return sizes


def test_evaluations_added_later_train_nothing_and_share_one_pass(sweep, triplets, shown, tmp_path):
    settings = {"on": triplets, "arms": ["glocal", "humanguidenet"], "seeds": 2, "max_steps": 2}
    sweep(**settings)
    shown.clear()
    sweep(**settings, evaluate=ON_LABELS, emit=(events := []).append)
    assert sum(shown) == len(triplets.stimuli) and not any(isinstance(event, Point) for event in events)
    first = results(tmp_path / "out")
    assert {key[2] for key in first if key[0] == "glyphs"} == {"original", "glocal", "humanguidenet"}

    sweep(**settings, evaluate=ON_LABELS, emit=events.append)
    assert sum(shown) == len(triplets.stimuli) and results(tmp_path / "out") == first
    assert sum(isinstance(event, Evaluated) for event in events) == 2 * events[0].measurements == 2 * 3 * 3 * 2


def test_each_run_is_measured_with_its_own_features(sweep, triplets, tmp_path):
    evaluate = [{"kind": "triplets"}, {"kind": "participant"}]
    settings = {"max_steps": 8, "learning_rate": 0.01, "precision": "fp32"}
    runs = sweep(on=triplets, arms=["original", "naive", "humanguidenet"], seeds=2, evaluate=evaluate, **settings)
    found = results(tmp_path / "out")
    for record, name in ((record, name) for record in runs.values() for name in ("triplets", "participant")):
        key = (name, "test_resnet", record.run.arm, str(record.run.seed), "triplet_accuracy", "")
        assert found[key] == pytest.approx(record.metrics["triplet_accuracy"])
    assert len({record.metrics["triplet_accuracy"] for record in runs.values()}) > 3


def test_corruptions_are_made_once_and_a_run_answers_with_its_own_head(sweep, tmp_path, monkeypatch):
    made, real = [], corruptions.corrupted_jpeg
    monkeypatch.setattr(corruptions, "corrupted_jpeg", lambda *given: made.append(given) or real(*given))
    runs = sweep(arms=["control", "psi"], epochs=20, evaluate=[FOG], precision="fp32")
    sweep("again", models=[], evaluate=[FOG | {"models": ["test_vit"]}])
    assert len(made) == len(set(made)) == 4 * next(iter(runs.values())).test_images

    found = results(tmp_path / "out")
    for record in runs.values():
        ours = {key[4:]: value for key, value in found.items() if (key[0], key[2]) == ("corruptions", record.run.arm)}
        assert ours.pop(("top1", "")) == record.metrics["top1"] > ours["corruption_top1", "fog/5"]
        assert ours.pop(("corruption_top1", "")) == pytest.approx(np.mean(list(ours.values()))) and len(ours) == 4


@pytest.mark.parametrize("family", ["prednet", "crnn", "trocr"], indirect=True)
def test_runs_of_any_family_can_be_evaluated(sweep, family, dataset, tmp_path):
    sweep(**family, arms=["psi"], max_steps=2, evaluate=[ON_LABELS[2] | {"dataset": dataset.folder}])
    cka = {key[2]: value for key, value in results(tmp_path / "out").items() if key[4] == "label_cka"}
    assert 0 < cka["original"] != cka["psi"] > 0


def test_what_cannot_be_evaluated_is_refused_before_training(sweep, lines, tmp_path):
    for evaluate, message in [
        ([{"kind": "fewshot"}], "nearest known is 'few-shot'"),
        ([{"kind": "anomaly", "shots": 1}], "unknown key 'shots'"),
        ([{"kind": "few-shot"}], "needs 15 training images of each class, and 'glyph-0.' has 8"),
        ([{"kind": "triplets"}], "needs a dataset of triplet answers"),
        ([{"kind": "participant", "dataset": lines.folder}], "needs a dataset of naming"),
        ([{"kind": "geometry", "dataset": lines.folder}], "no label for|classes"),
        ([{"kind": "geometry"}] * 2, "rename one"),
        ([{"kind": "geometry", "name": "source"}], "already go by 'source'"),
        ([FOG | {"corruptions": "rain"}], "unknown corruption"),
    ]:
        with pytest.raises((InputError, ValidationError), match=message):
            sweep(evaluate=evaluate)
    assert not (tmp_path / "out").exists()


def test_untouched_models_are_never_random_without_a_word(sweep, dataset, tmp_path):
    (tmp_path / "mine.pth").touch()
    mine = {"checkpoint": str(tmp_path / "mine.pth"), "architecture": "test_vit"}
    with pytest.raises(ValidationError, match="would throw away the checkpoint of 'mine'"):
        sweep(evaluate=[ON_LABELS[2] | {"models": [mine]}])
    evaluate = [ON_LABELS[2] | {"models": ["test_vit", "prednet"]}]
    for pretrained, names in ((True, "prednet"), (False, "test_vit, prednet")):
        plan = Plan.model_validate(
            {"dataset": dataset.folder, "train": {"pretrained": pretrained}, "evaluate": evaluate}
        )
        assert agenda_of(plan)[0].description.method.endswith(f"The weights of {names} are random.")


@pytest.fixture
def load_plugin(tmp_path, monkeypatch):
    """With a stand-in for Brain-Score, whose real package cannot share this environment."""
    helpers = "brainscore_vision.model_helpers"
    fake = types.SimpleNamespace(
        model_registry={}, PytorchWrapper=types.SimpleNamespace, ModelCommitment=types.SimpleNamespace
    )
    for name in ("brainscore_vision", f"{helpers}.activations.pytorch", f"{helpers}.brain_transformation"):
        monkeypatch.setitem(sys.modules, name, fake)

    def load(run):
        brainscore.export(run, tmp_path / "plugin.zip")
        with zipfile.ZipFile(tmp_path / "plugin.zip") as archive:
            archive.extractall(tmp_path / "plugins")
            (name,) = {path.split("/")[1] for path in archive.namelist()} - {""}
        monkeypatch.syspath_prepend(tmp_path / "plugins/models")
        import_module(name)
        return fake.model_registry[name]()

    return load


def activations(commitment, file):
    wrapper, found = commitment.activations_model, {}
    for layer in commitment.layers:
        wrapper.model.get_submodule(layer).register_forward_hook(lambda *seen, at=layer: found.update({at: seen[2]}))
    with torch.no_grad():
        wrapper.model(torch.from_numpy(wrapper.preprocessing([file])))
    assert found.keys() == set(commitment.layers) and len({layer.ndim == 3 for layer in found.values()}) == 1
    return found


def test_a_plugin_has_an_aligned_runs_features_and_a_name_of_its_own(sweep, triplets, load_plugin):
    file, names = triplets.image_path(triplets.stimuli[0]), set()
    for folder in sweep(on=triplets, models=["test_vit"], arms=["original", "glocal", "humanguidenet"], max_steps=2):
        found = activations(commitment := load_plugin(folder), file)
        assert torch.equal(found["features"][:, 0], run_card(folder)(Image.open(file)).features)
        names.add(commitment.identifier)
    assert len(names) == 3 and {"backbone.blocks.0", "head.humreg.blocks.5"} < found.keys()


@pytest.mark.parametrize("family", ["resnet", "prednet", "crnn", "trocr"], indirect=True)
def test_a_plugin_of_any_family_has_the_trained_backbone(sweep, family, dataset, load_plugin):
    runs = list(sweep(**family, arms=["control", "psi"], max_steps=2, transfer=[(dataset, "head")]))
    control, psi, _, moved = (activations(load_plugin(run), dataset.image_path(dataset.stimuli[0])) for run in runs)
    assert len(psi) > 1 and torch.equal(moved["features"], psi["features"])
    assert not torch.equal(control["features"], psi["features"])
