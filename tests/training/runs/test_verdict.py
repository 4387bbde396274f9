import pytest

from tests.support.planted import verdict_with, write_blends
from training.engine.comparisons import Comparison
from training.runs.report import verdict

CLEAR, UNCLEAR, WORSE = (0.05, 0.001), (0.01, 0.6), (-0.05, 0.001)


def verdict_of(metric="top1", **baselines):
    names = {"control": "control", "shuffled": "psi-shuffled", "constant": "psi-constant"}
    comparisons = [
        Comparison("source", "model", "psi", names[baseline], metric, difference, None, None, p)
        for baseline, (difference, p) in baselines.items()
    ]
    return verdict.verdict(verdict.tested(comparisons), ["psi", *map(names.get, baselines)])


@pytest.mark.parametrize(
    ("baselines", "words"),
    [
        ({"control": CLEAR, "shuffled": CLEAR, "constant": CLEAR}, "The reaction times helped"),
        ({"control": CLEAR, "shuffled": CLEAR, "constant": UNCLEAR}, "not shown to beat constant RTs"),
        ({"control": CLEAR, "shuffled": CLEAR}, "psi-constant was not run"),
        ({"control": CLEAR, "shuffled": UNCLEAR}, "may come from the penalty alone"),
        ({"control": UNCLEAR, "shuffled": CLEAR, "constant": CLEAR}, "not shown to beat control"),
        ({"control": UNCLEAR, "shuffled": WORSE}, "did harm"),
        ({"shuffled": (0.05, 0.04), "constant": (0.05, 0.04)}, "Too little evidence"),  # after the correction
        ({"control": (0.05, None), "shuffled": (0.05, None)}, "one seed"),
        ({"control": CLEAR, "constant": CLEAR}, "psi-shuffled was not run"),
    ],
)
def test_verdicts(baselines, words):
    assert words in verdict_of(**baselines)


def test_for_text_lower_is_better():
    assert "helped" in verdict_of("cer", control=WORSE, shuffled=WORSE, constant=WORSE)
    assert "did harm" in verdict_of("cer", control=CLEAR, shuffled=CLEAR, constant=CLEAR)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_blends(tmp_path_factory.mktemp("blends"))


# The weighted form trusts quick images more, while the penalty shrinks their logits.
@pytest.mark.parametrize(
    ("arm", "slow", "words"),
    [
        ("psi-weighted", "wrong", "helped"),
        ("psi", "right", "helped"),
        ("psi", "wrong", "carry information, but did harm"),
    ],
)
def test_planted_information_is_found(images, tmp_path, arm, slow, words):
    assert words in verdict_with(images, tmp_path, arm, slow, seed=1).verdict


def test_random_rts_are_seldom_taken_for_information(images, tmp_path):
    verdicts = [verdict_with(images, tmp_path, "psi", None, seed).verdict for seed in range(20)]
    assert sum(not words.startswith("Too little evidence") for words in verdicts) <= 1
