import numpy as np
import pytest

from training.engine.evaluations.base import Description, Reference
from training.engine.events import Run
from training.engine.outcome import Measured
from training.engine.scores import Measurement, Score, mean_score
from training.runs.report.changes import changes_in, verdict_on_harm, verdict_on_triplets
from training.runs.report.evaluated import Evaluated, Row

CEILING = [Reference("triplet_accuracy", "", "chance", 0.5), Reference("triplet_accuracy", "", "upper ceiling", 0.9)]


def measured(name, kind, metric, accuracies, seeds=3, items=1000, more=()):
    """Each arm gets the first so many items right, with every seed."""
    by_run = {
        Run(dataset=name, model="m", arm=arm, seed=seed): Measurement(
            [mean_score(metric, np.arange(items) < round(accuracy * items)), *more]
        )
        for arm, accuracy in accuracies.items()
        for seed in range(seeds)
    }
    return Measured(name, kind, Description("", CEILING * (kind == "triplets")), by_run)


def on_triplets(accuracies, **options):
    evaluated = Evaluated([measured("source", "triplets", "triplet_accuracy", accuracies, **options)])
    return verdict_on_triplets(evaluated, "m", list(accuracies))


def test_harm_is_said_and_shown_as_gain_is():
    gain = measured("source", "triplets", "triplet_accuracy", {"original": 0.7, "naive": 0.8, "glocal": 0.8})
    harm = measured("pets", "few-shot", "few_shot_5", {"original": 0.6, "naive": 0.5, "glocal": 0.599})
    evaluated = Evaluated([gain, harm])
    assert verdict_on_harm(evaluated, "m") == "Worse than the untouched model in the evaluations: naive on pets."
    naive, glocal = changes_in(evaluated.tests)
    assert naive[3:] == ({"test triplets": ["Triplet accuracy +0.100"]}, {"pets": ["5-shot accuracy -0.100"]}, 0)
    assert glocal[4:] == ({}, 1)
    (table,) = evaluated.tables("few-shot")
    assert [(row[3], row[3].tone) for row in table.cells[1:]] == [
        *(("0.500 ± 0.000 (-0.100 †)", "worse clear"), ("0.599 ± 0.000 (-0.001)", "worse"))
    ]
    assert evaluated.shares_of_ceiling(gain)[Row("source", "m", "naive")] == pytest.approx(0.75)


def test_evaluations_do_not_weaken_the_verdict_on_triplets():
    gain = measured("source", "triplets", "triplet_accuracy", {"original": 0.7, "glocal": 0.706})
    others = [measured(f"set {n}", "few-shot", "few_shot_5", {"original": 0.6, "glocal": 0.6}) for n in range(20)]
    assert "closer to people" in verdict_on_triplets(Evaluated([gain, *others]), "m", ["original", "glocal"])


def test_seeds_that_agree_prove_nothing_on_few_triplets():
    accuracies = {"original": 0.7, "glocal": 0.8}
    assert "closer to people than original (0.700): glocal (0.800)" in on_triplets(accuracies)
    assert "not shown to differ" in on_triplets(accuracies, items=20, seeds=10)
    assert "No verdict" in on_triplets(accuracies, seeds=1)


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ({"glocal": 0.8}, "glocal-rt-shuffled was not run"),
        ({"glocal": 0.7, "glocal-rt-shuffled": 0.9}, "Too little evidence"),
        ({"glocal": 0.9, "glocal-rt-shuffled": 0.8}, "was not shown to beat glocal."),
        ({"glocal": 0.8, "glocal-rt-shuffled": 0.8}, "The reaction times helped"),
    ],
)
def test_reaction_times_get_credit_only_against_both_controls(others, words):
    assert words in on_triplets({"original": 0.6, "glocal-rt": 0.9} | others)


def test_corruptions_have_a_short_table_and_a_whole_one():
    conditions = [Score("corruption_top1", f"{kind}/{n}", 0.1 * n) for kind in ("fog", "snow") for n in (1, 5)]
    found = measured("pets", "corruptions", "corruption_top1", {"original": 0.3}, more=conditions)
    short, whole = Evaluated([found]).tables("corruptions")
    assert short.header[3:] == ["Top-1 under corruption"]
    assert whole.cells == [["pets", "m", kind, "original", "0.100", "0.500"] for kind in ("fog", "snow")]


def test_an_arm_keeps_its_standard_error_where_original_was_not_run():
    (table,) = Evaluated([measured("source", "triplets", "triplet_accuracy", {"naive": 0.8})]).tables("triplets")
    assert table.cells[0][2:] == ["naive", "0.800 ± 0.000"]
