import numpy as np
import pytest
import torch
from torch.nn import functional

from training.engine.arms import ARMS
from training.engine.ease import ease_in, ease_of
from training.engine.models.prednet import PredNet
from training.engine.objectives.ctc import PsiCTCLoss
from training.engine.objectives.predictive import PsiPredNetLoss
from training.engine.objectives.psi import PsiLoss
from training.engine.objectives.sequence import PsiSequenceLoss
from training.engine.objectives.soft_labels import SoftLabelLoss

NAN = float("nan")
TEXT, FRAMES, LENGTHS = torch.tensor([[1, 2, 2], [3, 0, 0]]), torch.tensor([6, 4]), torch.tensor([3, 1])
TOKENS = torch.tensor([[1, 2, 2, 0, 3, 1], [3, 0, -100, -100, -100, -100]])


def classes(ease, **settings):
    model = torch.nn.Linear(5, 4)
    logits, targets = model(torch.randn(2, 5)), torch.tensor([0, 1])
    return model, PsiLoss(**settings)(logits, targets, ease), functional.cross_entropy(logits, targets)


def ctc(ease, **settings):
    model = torch.nn.Linear(5, 4)
    logits = model(torch.randn(2, 6, 5))
    plain = functional.ctc_loss(logits.log_softmax(2).transpose(0, 1), TEXT, FRAMES, LENGTHS)
    return model, PsiCTCLoss(**settings)(logits, TEXT, FRAMES, LENGTHS, ease), plain


def sequence(ease, **settings):
    model = torch.nn.Linear(5, 4)
    logits = model(torch.randn(2, 6, 5))
    return (
        model,
        PsiSequenceLoss(**settings)(logits, TOKENS, ease),
        sum(map(functional.cross_entropy, logits, TOKENS)) / 2,
    )


def prednet(ease, **settings):
    model, frames = PredNet([4, 4]), torch.rand(2, 3, 3, 8, 8)
    steps = model.watch(frames)
    plain = functional.l1_loss(torch.stack([step.a_hat[0] for step in steps[1:]], 1), frames[:, 1:]) / 2
    return model, PsiPredNetLoss(**settings)(steps, ease), plain


def prednet_on_a(ease, **settings):
    return prednet(ease, quantity="a", **settings)


def gradients(family, rts_ms, **settings):
    """Of the objective, and of torch's own loss for that task."""
    torch.manual_seed(0)
    model, *losses = family(torch.tensor(ease_of(np.array(rts_ms, float), 2000, "linear")).float(), **settings)
    found = (
        torch.autograd.grad(loss, model.parameters(), retain_graph=True, materialize_grads=True) for loss in losses
    )
    return [torch.cat([part.flatten() for part in parts]) for parts in found]


@pytest.mark.parametrize("form", ["l1", "l2", "weighted"])
@pytest.mark.parametrize("family", [classes, ctc, sequence, prednet, prednet_on_a])
class TestEveryFamily:
    def test_one_changed_rt_changes_the_gradient(self, family, form):
        before, after = (gradients(family, [500, rt_ms], strength=1, form=form)[0] for rt_ms in (600, 1800))
        assert (before - after).norm() > 1e-3 * before.norm()

    def test_without_strength_or_rts_it_is_the_control(self, family, form):
        torch.testing.assert_close(*gradients(family, [500, 900], strength=0, form=form))
        torch.testing.assert_close(*gradients(family, [NAN, NAN], strength=1, form=form))


@pytest.mark.parametrize(("target", "loss"), [(0, 0.244846), (1, 2.319846)])
def test_worked_values(target, loss):
    ease = torch.tensor(ease_of(np.array([7.0]), 28, "linear"))
    found = PsiLoss(0.1, 2)(torch.tensor([[2.0, 0, -1]]), torch.tensor([target]), ease)
    assert found.item() == pytest.approx(loss, abs=1e-6)


def test_worked_values_of_the_other_forms():
    logits, targets, ease = torch.tensor([[2.0, 0, -1]] * 2), torch.tensor([0, 1]), torch.tensor([0.5, 1])
    right, wrong = 0.169846, 2.169846
    assert PsiLoss(1, 2, "weighted")(logits, targets, ease).item() == pytest.approx((1.5 * right + 3 * wrong) / 4.5)
    assert PsiLoss(1, 2, "l2")(logits, targets, ease).item() == pytest.approx(
        (right + wrong + 2.5 * (5 / 3) ** 0.5) / 2
    )


def test_a_line_is_gated_by_its_error_rate():
    logits = 4.0 * functional.one_hot(torch.tensor([[1, 1, 0, 3]]), 4)  # reads 1 3, and every frame's mean size is 1
    arguments = (logits, torch.tensor([[1, 2]]), torch.tensor([4]), torch.tensor([2]), torch.ones(1))
    assert (PsiCTCLoss(1, 3)(*arguments) - PsiCTCLoss(0)(*arguments)).item() == pytest.approx(2)
    arguments = (logits, torch.tensor([[1, 1, 2, -100]]), torch.ones(1))
    assert (PsiSequenceLoss(1, 4)(*arguments) - PsiSequenceLoss(0)(*arguments)).item() == pytest.approx(2)


@pytest.mark.parametrize("form", ["l1", "l2", "weighted"])
def test_padding_has_no_effect(form):
    logits, ease = torch.randn(2, 6, 4), torch.tensor([0.3, 0.9])
    scrambled = logits.clone()
    scrambled[1, 4:] = 50 * torch.randn(2, 4)
    for loss, truth in ((PsiCTCLoss(form=form), (TEXT, FRAMES, LENGTHS)), (PsiSequenceLoss(form=form), (TOKENS,))):
        assert loss(logits, *truth, ease) == loss(scrambled, *truth, ease)


def test_soft_labels_are_shares_of_the_answers():
    logits, choices = torch.randn(2, 3), torch.tensor([[1.0, 3, 0], [0, 0, 0]])
    expected = functional.cross_entropy(logits, torch.tensor([[0.25, 0.75, 0], [0, 0, 1]]))
    torch.testing.assert_close(SoftLabelLoss()(logits, torch.tensor([0, 2]), choices), expected)


def test_ease():
    rts = np.array([500, NAN, 3000, 1000])
    np.testing.assert_allclose(ease_of(rts, 2000, "linear"), [0.75, NAN, 0, 0.5])
    np.testing.assert_allclose(ease_of(rts, 2000, "rank"), [5 / 6, NAN, 1 / 6, 0.5])


def test_the_controls_keep_the_gaps_and_the_mean():
    ease = np.where(np.arange(60) % 3, np.arange(60) / 60, NAN)
    mixed, constant = ease_in(ARMS["psi-shuffled"], ease, 0), ease_in(ARMS["psi-constant"], ease, 0)
    np.testing.assert_array_equal(np.isnan(mixed), np.isnan(ease))
    np.testing.assert_array_equal(np.sort(mixed), np.sort(ease))
    assert (mixed == ease).sum() < 5
    np.testing.assert_allclose(constant, np.where(np.isnan(ease), NAN, 0.5))
