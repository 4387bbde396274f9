import pytest

from training.engine.comparisons import Comparison
from training.runs import verdict

ARMS = ["control", "psi", "psi-shuffled"]


@pytest.mark.parametrize(
    ("control", "shuffled", "words"),
    [
        ((0.05, 0.001), (0.05, 0.001), "The reaction times helped"),
        ((0.05, 0.001), (0.01, 0.6), "may come from the penalty alone"),
        ((0.01, 0.6), (0.05, 0.001), "not shown to beat control"),
        ((0.01, 0.6), (-0.05, 0.001), "did harm"),
        ((0.05, 0.04), (0.05, 0.04), "Too little evidence"),  # neither survives the correction
        ((0.05, None), (0.05, None), "one seed"),
    ],
)
def test_verdicts(control, shuffled, words):
    comparisons = [
        Comparison("source", "model", "psi", baseline, "top1", difference, None, None, p)
        for baseline, (difference, p) in (("control", control), ("psi-shuffled", shuffled))
    ]
    assert words in verdict.verdict(verdict.tested(comparisons), ARMS)


def test_without_the_shuffled_control_there_is_no_verdict():
    assert "psi-shuffled was not run" in verdict.verdict([], ["control", "psi"])
