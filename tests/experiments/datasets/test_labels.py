import math
import random

import numpy as np
import pytest

from experiments.datasets.batches import batches
from experiments.datasets.labels import Tally
from experiments.datasets.records import Stimulus, Trial, TrialTable
from tests.support.label_check import label_correlations

STIMULI = [Stimulus(f"{at}.png", f"{at}.png", f"c{at}", split="train" if at < 150 else "test") for at in range(200)]


def trial(images, rt_ms=500, participant="p", response="a", correct=1, **fields):
    return Trial(participant, 1, images, images, "a", response, correct, rt_ms, **fields)


def labels_of(trials, method="model", task="naming", columns=("image",), stimuli=STIMULI):
    tally = Tally(stimuli, TrialTable(task, columns))
    for batch in batches(trials):
        tally.add(batch)
    return tally.labels(method)


def pair_trials(held_out_factor=1):
    rng = random.Random(0)
    effects = [rng.gauss(0, 0.3) for _ in STIMULI]
    trials = []
    for person in range(40):
        slowness = rng.gauss(0, 0.5)
        for _ in range(40):
            held_out, blur = rng.random() < 0.25, rng.randrange(3)
            pair = rng.sample(range(150, 200) if held_out else range(150), 2)
            log_rt = 6.5 + (effects[pair[0]] + effects[pair[1]]) / 2 + slowness + 0.4 * blur + rng.gauss(0, 0.2)
            rt_ms = math.exp(log_rt) * (held_out_factor if held_out else 1)
            trials.append(trial(pair, rt_ms, f"p{person}", perturbation="blur", level=blur))
    return effects, trials


def test_the_model_recovers_image_effects_that_the_plain_mean_blurs():
    effects, trials = pair_trials()
    model, mean = (np.log([s.rt_ms for s in labels_of(trials, method).stimuli]) for method in ("model", "mean"))
    assert np.corrcoef(model, effects)[0, 1] > 0.92
    assert np.corrcoef(mean, effects)[0, 1] < 0.75
    assert np.polyfit(model, effects, 1)[0] == pytest.approx(1, abs=0.1)  # shrunk by the right amount


def test_standard_errors_are_the_size_of_the_real_errors():
    effects, trials = pair_trials()
    training = labels_of(trials).stimuli[:150]
    errors = np.log([s.rt_ms for s in training]) - effects[:150]
    assert np.std((errors - errors.mean()) / [s.rt_se_ms / s.rt_ms for s in training]) == pytest.approx(1, abs=0.2)


def test_held_out_rts_never_reach_training():
    usual, slowed = labels_of(pair_trials()[1]), labels_of(pair_trials(held_out_factor=5)[1])
    assert (usual.stimuli[:150], usual.rt_ceiling_ms) == (slowed.stimuli[:150], slowed.rt_ceiling_ms)
    assert usual.stimuli[150:] != slowed.stimuli[150:]
    mixed = [trial([0, 1], 400), trial([0, 199], 9000), trial([0, 1], 9000, split="test")]
    assert labels_of(mixed).stimuli[0].rt_ms == 400


def test_a_miss_is_a_wrong_judgment_without_an_rt_and_an_exclusion_is_nothing():
    trials = [trial([0], 400), trial([0], 800), trial([0], None, response="", correct=0), trial([0], 5, excluded="x")]
    first, second, *_ = labels_of(trials, "mean").stimuli
    assert (first.judgments, first.accuracy, first.rt_ms, first.rt_se_ms, first.choices) == (
        3,
        0.6667,
        600,
        200,
        {"a": 2},
    )
    assert (second.judgments, second.accuracy, second.rt_ms) == (0, None, None)


@pytest.mark.parametrize("count", [1, 5])
def test_identical_rts_give_that_rt(count):
    assert labels_of([trial([0], 500)] * count).stimuli[0].rt_ms == 500


@pytest.mark.parametrize("people", [4, 8, 20])
def test_reliability_and_the_judgments_still_needed(people):
    rng, stimuli = random.Random(0), [Stimulus(str(at), "", split="train") for at in range(2000)]
    effects = [rng.gauss(0, 0.1) for _ in stimuli]  # noise has four times this variance, so 16 judgments give 0.8
    trials = [
        trial([at], math.exp(6 + person / 10 + effect + rng.gauss(0, 0.2)), f"p{person}")
        for person in range(people)
        for at, effect in enumerate(effects)
    ]
    reliability = labels_of(trials, stimuli=stimuli).statistics.reliability
    assert reliability.whole == pytest.approx(people / (people + 4), abs=0.04)
    assert reliability.more_judgments_per_stimulus == pytest.approx(max(0, 16 - people), abs=2)


@pytest.mark.parametrize(
    ("kind", "levels", "threshold", "width"),
    [("blur", [0, 2, 4, 6, 8], 4.5, -1), ("contrast", [0.02, 0.1, 0.2, 0.4], 0.15, 0.04)],
)
def test_a_known_threshold_is_recovered(kind, levels, threshold, width):
    rng = random.Random(0)

    def curve(tested):
        chances = [(level, 0.5 + 0.48 / (1 + math.exp((threshold - level) / width))) for level in tested * 1500]
        trials = [
            trial([0], correct=rng.random() < p, perturbation=kind, level=level, chance=0.5) for level, p in chances
        ]
        return labels_of(trials).statistics.curves[0]

    found = curve(levels)
    assert found.threshold_low < threshold < found.threshold_high and found.threshold == pytest.approx(
        threshold, rel=0.1
    )
    assert curve([threshold + steps * width for steps in (5, 6, 7)]).threshold is None  # all at ceiling


def test_the_triplet_noise_ceiling_ignores_the_order_on_screen():
    answers = [([0, 1, 2], "3"), ([2, 0, 1], "1"), ([1, 2, 0], "2"), ([0, 1, 2], "1"), ([3, 4, 5], "1")]
    trials = [trial(images, response=response, correct=None) for images, response in answers]
    labels = labels_of(trials, task="triplet", columns=("first", "second", "third"))
    assert labels.statistics.noise_ceiling.model_dump() == {"triplets": 1, "answers": 4, "upper": 0.75, "lower": 0.75}
    assert labels.stimuli[2].choices == {"chosen": 3, "not chosen": 1}


def test_transcriptions_get_a_consensus():
    readings = ["my deer Dyer", "my dear  Dyer", "my dear Dyar", "zzz"]
    stimulus = labels_of([trial([0], response=text) for text in readings], task="transcription").stimuli[0]
    assert stimulus.consensus == "my dear Dyer" and stimulus.agreement == pytest.approx((1 + 2 * 11 / 12) / 4, abs=1e-4)


@pytest.mark.parametrize("observers", [2, 3, 5])
def test_on_real_trials_the_label_predicts_other_observers_better_than_the_mean(real_data, observers):
    model, mean = label_correlations(real_data, observers, draws=8)
    assert model > mean + 0.01
