import numpy as np
import pytest
import torch

from training.engine.ease import ease_of, shuffled
from training.engine.objectives.cross_entropy import CrossEntropy
from training.engine.objectives.psi import PsiLoss

NAN = float("nan")


def gradient(objective, rts_ms):
    torch.manual_seed(0)
    model = torch.nn.Linear(5, 3)
    ease = torch.tensor(ease_of(np.array(rts_ms, float), 2000, "linear")).float()
    objective(model(torch.randn(4, 5)), torch.tensor([0, 1, 2, 0]), ease).backward()
    return model.weight.grad


@pytest.mark.parametrize(("target", "loss"), [(0, 0.244846), (1, 2.319846)])
def test_worked_values(target, loss):
    ease = torch.tensor(ease_of(np.array([7.0]), 28, "linear"))
    assert PsiLoss(0.1, 2)(torch.tensor([[2.0, 0, -1]]), torch.tensor([target]), ease).item() == pytest.approx(
        loss, abs=1e-6
    )


def test_one_changed_rt_changes_the_gradient():
    difference = gradient(PsiLoss(), [500, 600, 700, 800]) - gradient(PsiLoss(), [500, 600, 700, 1800])
    assert difference.abs().max() > 0.01


def test_without_strength_or_rts_it_is_the_control():
    control = gradient(CrossEntropy(), [500] * 4)
    assert torch.equal(gradient(PsiLoss(strength=0), [500] * 4), control)
    assert torch.equal(gradient(PsiLoss(), [NAN] * 4), control)


def test_ease():
    rts = np.array([500, NAN, 3000, 1000])
    np.testing.assert_allclose(ease_of(rts, 2000, "linear"), [0.75, NAN, 0, 0.5])
    np.testing.assert_allclose(ease_of(rts, 2000, "rank"), [5 / 6, NAN, 1 / 6, 0.5])


def test_a_shuffle_keeps_the_values_and_the_gaps():
    ease = np.where(np.arange(60) % 3, np.arange(60) / 60, NAN)
    mixed = shuffled(ease, np.random.default_rng(0))
    np.testing.assert_array_equal(np.isnan(mixed), np.isnan(ease))
    np.testing.assert_array_equal(np.sort(mixed), np.sort(ease))
    assert (mixed == ease).sum() < 5
