import math
import random

import numpy as np
import pytest

from experiments.datasets.labels import Tally
from experiments.datasets.records import Stimulus, Trial

STIMULI = [Stimulus(f"{at}.png", f"{at}.png", split="train" if at < 150 else "test") for at in range(200)]


def trial(images, rt_ms, participant="p", correct=1, **fields):
    return Trial(participant, 1, images, images, "a", "a", correct, rt_ms, **fields)


def tally_of(trials):
    tally = Tally(STIMULI)
    for one in trials:
        tally.add(one)
    return tally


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
            trials.append(
                trial(pair, math.exp(log_rt) * (held_out_factor if held_out else 1), f"p{person}", context=str(blur))
            )
    return effects, trials


def test_the_model_recovers_image_effects_that_the_plain_mean_blurs():
    effects, trials = pair_trials()
    model, mean = (np.log([label.rt_ms for label in tally_of(trials).labels(method)]) for method in ("model", "mean"))
    assert np.corrcoef(model, effects)[0, 1] > 0.92
    assert np.corrcoef(mean, effects)[0, 1] < 0.75
    assert np.polyfit(model, effects, 1)[0] == pytest.approx(1, abs=0.1)  # shrunk by the right amount


def test_held_out_rts_never_reach_training():
    usual, slowed = tally_of(pair_trials()[1]), tally_of(pair_trials(held_out_factor=5)[1])
    assert usual.labels("model")[:150] == slowed.labels("model")[:150]
    assert usual.labels("model")[150:] != slowed.labels("model")[150:]
    assert usual.rt_ceiling_ms() == slowed.rt_ceiling_ms()


def test_a_miss_is_a_wrong_judgment_without_an_rt_and_an_exclusion_is_nothing():
    trials = [trial([0], 400), trial([0], 800), trial([0], None, correct=0), trial([0], 5, excluded="too fast")]
    first, second, *_ = tally_of(trials).labels("mean")
    assert (first.judgments, first.accuracy, first.rt_ms, first.rt_count) == (3, 0.6667, 600, 2)
    assert (second.judgments, second.accuracy, second.rt_ms) == (0, None, None)


@pytest.mark.parametrize("count", [1, 5])
def test_identical_rts_give_that_rt(count):
    assert tally_of([trial([0], 500)] * count).labels("model")[0].rt_ms == 500
