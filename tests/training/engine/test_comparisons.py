import numpy as np
import pytest
from scipy.stats import ttest_1samp

from training.engine.comparisons import holm, paired_estimate


def test_it_is_the_paired_t_test():
    differences = [0.03, -0.01, 0.05, 0.02]
    reference = ttest_1samp(differences, 0)
    expected = (0.0225, *reference.confidence_interval(), reference.pvalue)
    assert paired_estimate(differences, 1e-4) == pytest.approx(expected)


def test_seeds_that_agree_by_chance_give_no_certainty():
    _, low, high, p = paired_estimate([1 / 32] * 3, 1 / 32)
    assert low < 0 < high and p > 0.05


def test_one_seed_gives_no_interval():
    assert paired_estimate([0.1], 0.01) == (0.1, None, None, None)


def test_the_luck_of_useless_rts_is_not_taken_for_an_effect():
    rng = np.random.default_rng(0)
    sweeps = rng.normal(size=(2000, 1)) - rng.normal(size=(2000, 5))  # one real draw against five shuffles

    def false_alarms(against_shuffles):
        return np.mean([paired_estimate(list(row), 0, list(row) * against_shuffles)[3] < 0.05 for row in sweeps])

    assert false_alarms(True) < 0.065 and false_alarms(False) > 0.25


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_seeds_that_agree_leave_the_paired_t_test_over_items():
    items = np.random.default_rng(0).choice([-1, 0, 1], 200, p=[0.1, 0.75, 0.15])
    reference = ttest_1samp(items, 0)
    expected = (items.mean(), *reference.confidence_interval(), reference.pvalue)
    assert paired_estimate([items.mean()] * 2, 1e-9, of_parts=items) == pytest.approx(expected)
