import csv
import math

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from pydantic import ValidationError
from safetensors.torch import load_file

from experiments.datasets.errors import InputError
from experiments.datasets.stimuli import StimuliSection
from experiments.datasets.triplets import read_triplets
from experiments.studies.glyphs import draw_alphabet
from tests.support import datasets
from tests.support.weights import all_weights, run_card, weights
from training.engine import checkpoint
from training.engine.arms import METHODS, TRIPLET_ARMS
from training.engine.events import Point
from training.engine.inputs.squares import Squares
from training.engine.models.aligned import branch_of, tapped
from training.engine.objectives.glocal import distance_from_scaled_identity, local_loss, neighbour_logits
from training.engine.objectives.triplet import TripletLoss
from training.engine.plan import Plan
from training.engine.schedule import Schedule

QUICK = {"precision": "fp32", "epochs": 1, "max_steps": 3, "batch_size": 16}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    draw_alphabet(folder / "glyphs", letters=3, drawings=10, seed=8)
    return datasets.untimed_dataset(StimuliSection(images=folder / "glyphs"), folder)


def by_arm(runs):
    return {record.run.arm: record for record in runs.values()}


def test_the_triplet_loss_in_a_worked_case():
    # The pairs without the first, second and third image have dot products 0, 1 and 2.
    triplet = torch.tensor([[[2.0, 1], [1, 0], [0, 1]]])
    total = math.log(1 + math.e + math.e**2)
    assert TripletLoss()(triplet, torch.tensor([[0.0, 0, 1]])) == pytest.approx(total - 2)
    assert TripletLoss()(triplet, torch.tensor([[1.0, 0, 3]])) == pytest.approx(total - 1.5)
    assert TripletLoss(anchored=True)(triplet, torch.tensor([[0.0, 0, 1]])) == pytest.approx(math.log(1 + 1 / math.e))
    of_cosines = TripletLoss(anchored=True, temperature=0.1)(triplet, torch.tensor([[0.0, 1, 0]]))
    assert of_cosines == pytest.approx(math.log(1 + math.exp(10 / math.sqrt(5))))


def test_glocals_terms_agree_with_their_definitions():
    generator = torch.Generator().manual_seed(0)
    weight, before = torch.randn(4, 4, generator=generator), torch.randn(5, 4, generator=generator)
    scaled_identity = weight.diagonal().mean() * torch.eye(4)
    assert distance_from_scaled_identity(weight) == pytest.approx((weight - scaled_identity).square().sum())

    def among_others(features, at):
        return (torch.cosine_similarity(features[at], features[torch.arange(5) != at]) / 0.3).softmax(0)

    expected = np.mean([-(among_others(before, at) * among_others(before @ weight, at).log()).sum() for at in range(5)])
    assert local_loss(neighbour_logits(before, 0.3).exp(), before @ weight, 0.3) == pytest.approx(expected, rel=1e-5)


def test_the_supplements_schedule_is_torchs_cosine_with_restarts():
    optimiser = torch.optim.SGD([torch.zeros(1)], 1.0)
    reference = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, 30, eta_min=0.01)
    schedule = Schedule(torch.arange(8), None, 40, 4, None, False, (0,), restart_epochs=30)
    for epoch in range(40):
        assert [schedule.rate_factor(2 * epoch + n) for n in (1, 2)] == pytest.approx(2 * reference.get_last_lr())
        optimiser.step()
        reference.step()


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_vit3", "test_convnext", "test_efficientnet"])
def test_a_branch_is_a_small_copy_that_gives_the_backbones_features(name):
    backbone = timm.create_model(name, num_classes=0).eval()
    with torch.no_grad(), tapped(backbone) as run:
        features, entering = run(torch.rand(2, 3, 160, 160))
        assert torch.allclose((branch := branch_of(backbone))(entering), features, atol=1e-6)
    assert branch.state_dict().keys() < backbone.state_dict().keys()
    assert not {value.data_ptr() for value in branch.parameters()} & {v.data_ptr() for v in backbone.parameters()}


@pytest.mark.parametrize(("model", "anchored"), [("test_resnet", False), ("test_vit", True)])
def test_arms_learn_triplets_and_their_cards_give_the_scores(sweep, glyphs, labelled, tmp_path, model, anchored):
    on = datasets.triplet_dataset(glyphs, tmp_path, anchored=anchored)
    settings = {"epochs": 12, "learning_rate": 5e-3, "precision": "fp32", "batch_size": 8, "triplet_batch_size": 512}
    alignment = {"split": "triplet", "strength": 0.001}
    runs = sweep(on=on, labelled=labelled, models=[model], arms=list(METHODS), alignment=alignment, **settings)
    scores = {arm: record.metrics["triplet_accuracy"] for arm, record in by_arm(runs).items()}
    untaught = max(scores.pop("original"), scores.pop("humanguidenet-no-triplets"))
    assert min(scores.values()) > untaught + 0.04

    triplets = read_triplets(on, "triplet")
    test = triplets.rows("test")
    for folder, record in runs.items():
        predict = run_card(folder)
        features = torch.cat([predict(Image.open(on.image_path(s))).similarity_features for s in on.stimuli])
        if record.run.arm not in ("naive", "global", "glocal"):
            features = torch.nn.functional.normalize(features)
        first, second, third = features[triplets.images[test].T]
        pairs = torch.stack([(second * third).sum(1) - 1e9 * anchored, (first * third).sum(1), (first * second).sum(1)])
        matched = triplets.votes[test, pairs.argmax(0)].sum() / triplets.votes[test].sum()
        assert matched == pytest.approx(record.metrics["triplet_accuracy"], abs=0.004)
        assert not (folder / "backbone.safetensors").exists()


def test_every_arm_trains_differently_and_each_image_passes_the_backbone_once(sweep, triplets, labelled, monkeypatch):
    shown, real = [], Squares.batch
    monkeypatch.setattr(Squares, "batch", lambda self, rows: shown.append(len(rows)) or real(self, rows))
    arms = [arm for arm in TRIPLET_ARMS if arm != "original"]
    trained = all_weights(sweep(on=triplets, labelled=labelled, arms=arms, seeds=2, **QUICK))
    assert len({vector.numpy().tobytes() for vector in trained}) == 2 * len(arms)
    assert sum(shown) == len(triplets.stimuli) + sum(stimulus.split != "test" for stimulus in labelled.stimuli)


def test_held_out_answers_and_rts_never_reach_the_weights(sweep, triplets, glyphs, tmp_path):
    def trained(out, split):
        def change(trial, stimuli):
            is_touched = any(stimuli[at].split == split for at in trial.images)
            return trial._replace(response="1", rt_ms=300.0 + trial.number) if is_touched else trial

        on = datasets.triplet_dataset(glyphs, tmp_path, change=change)
        return torch.cat(all_weights(sweep(out, on=on, arms=["glocal-rt", "humanguidenet-rt"], **QUICK)))

    as_given = trained("given", None)
    assert torch.equal(as_given, trained("test", "test")) and not torch.equal(as_given, trained("train", "train"))


def test_the_supplements_recipe_is_the_default(sweep, triplets):
    settings = {"epochs": None, "max_steps": 1, "models": ["test_resnet", "test_vit"]}
    resnet, vit = sweep(on=triplets, arms=["humanguidenet"], **settings).values()
    assert (resnet.settings.learning_rate, vit.settings.learning_rate, vit.settings.weight_decay) == (1e-4, 5e-4, 1e-5)
    assert (vit.epochs, vit.batch_size) == (10, 64)


def test_settings_of_the_fusion(sweep, triplets):
    alignment = {"fusion": "gated-sum", "labels_train_humreg": False}
    (folder,) = sweep(
        on=triplets, arms=["humanguidenet-no-triplets"], models=["test_vit"], alignment=alignment, **QUICK
    )
    views = run_card(folder)(Image.open(triplets.image_path(triplets.stimuli[0])))
    frozen, head = load_file(folder / "../../frozen/backbone.safetensors"), load_file(folder / "head.safetensors")
    branch = {name.removeprefix("humreg."): value for name, value in head.items() if name.startswith("humreg.")}
    assert views.features.shape == views.similarity_features.shape and head["scale"] != 10
    assert branch and all(torch.equal(value, frozen[name]) for name, value in branch.items())


def test_clip_keeps_its_projection(sweep, triplets, tmp_path, monkeypatch):
    real = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda *given, **more: real(*given, **more, depth=2))
    clip = {"models": ["vit_base_patch32_clip_224.openai"], "arms": ["glocal", "humanguidenet"], "max_steps": 1}
    mapped, guided = (load_file(folder / "head.safetensors") for folder in sweep(on=triplets, **QUICK | clip))
    assert mapped["weight"].shape == (512, 512) and guided["humreg.head.weight"].shape == (512, 768)

    # As in Hugging Face's cache, where a file is a link to one without an ending.
    blob = next(tmp_path.rglob("backbone.safetensors")).rename(tmp_path / "blob")
    (link := tmp_path / "clip.safetensors").symlink_to(blob)
    clip |= {"models": [{"checkpoint": str(link), "architecture": clip["models"][0]}], "pretrained": True}
    again, _ = sweep("again", on=triplets, **QUICK | clip)
    assert torch.equal(load_file(again / "head.safetensors")["weight"], mapped["weight"])


def test_an_interrupted_alignment_gives_the_same_weights(sweep, triplets, labelled, monkeypatch):
    settings = QUICK | {"on": triplets, "labelled": labelled, "arms": ["glocal-rt", "humanguidenet"], "max_steps": 4}
    straight = sweep("straight", **settings | {"epochs": 3})
    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", True)
    for arm in settings["arms"]:

        def stop(event, arm=arm):
            if isinstance(event, Point) and (event.run.arm, event.step) == (arm, 3):
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            sweep(emit=stop, **settings | {"epochs": 3})
    assert all(map(torch.equal, map(weights, straight), all_weights(sweep(**settings | {"epochs": 3}))))


def test_results_break_triplets_down_and_compare_with_original(sweep, triplets, tmp_path):
    runs = sweep(on=triplets, arms=["original", "global", "global-rt", "global-rt-shuffled"], seeds=2, **QUICK)
    results, comparisons, ceilings = (
        list(csv.DictReader((tmp_path / "out" / name).read_text().splitlines()))
        for name in ("results.csv", "comparisons.csv", "ceilings.csv")
    )
    overall = [float(row["value"]) for row in results if not row["condition"]]
    assert overall == [record.metrics["triplet_accuracy"] for record in runs.values()]
    assert {row["condition"] for row in results} == {"", "new-images/1", "new-images/2", "new-images/3"}
    assert [row["baseline"] for row in comparisons if row["arm"] == "global-rt"] == [
        *("original", "global-rt-shuffled", "global")
    ]
    assert {row["reference"] for row in ceilings} == {"chance", "lower ceiling", "upper ceiling"}


def test_triplets_get_their_own_default_arms(triplets, labelled):
    plain = Plan.model_validate({"dataset": triplets.folder}).train
    assert (plain.arms, plain.mode) == (["original", "naive", "global", "glocal"], "head")
    assert Plan.model_validate({"dataset": triplets.folder, "labelled": labelled.folder}).train.arms == list(METHODS)


def test_what_cannot_be_aligned_is_refused(sweep, triplets, dataset, glyphs, tmp_path):
    untimed = datasets.triplet_dataset(glyphs, tmp_path, count=300, change=lambda trial, _: trial._replace(rt_ms=None))
    for settings, message in [
        ({"on": dataset}, "the data has none"),
        ({"arms": ["glocal", "psi"]}, "cannot be compared with 'psi'"),
        ({"mode": "lora"}, "keep the backbone frozen"),
        ({"transfer": [(dataset, "head")]}, "arms that change the backbone"),
        ({"on": untimed, "arms": ["glocal-rt"]}, "no training triplet has an RT"),
        ({"on": datasets.triplet_dataset(glyphs, tmp_path, count=2)}, "no triplet falls into"),
        ({"models": ["prednet"], "arms": ["humanguidenet"]}, "cannot branch off"),
    ]:
        with pytest.raises((InputError, ValidationError), match=message):
            sweep(**{"on": triplets, "arms": ["glocal"]} | settings)
