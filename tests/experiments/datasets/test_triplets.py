import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.datasets.errors import InputError
from experiments.datasets.freeze import Edition, freeze
from experiments.datasets.records import SPLITS, Stimulus, Trial, TrialTable
from experiments.datasets.stimuli import Shares
from experiments.datasets.triplets import mean_slowness, read_triplets


def frozen(folder, trials, count=6, anchored=False, seed=0):
    stimuli = Shares().split([Stimulus(f"item-{at:03}", "") for at in range(count)], seed)
    task, columns = ("anchored-triplet", "reference left right") if anchored else ("triplet", "first second third")
    table = TrialTable(task, columns.split(), trials=trials)
    return freeze(Edition("triplets", seed, rt_label="mean"), stimuli, table, folder, folder)


def trial(shown, response, rt_ms=None, **more):
    return Trial("p1", 1, shown, shown, "", response, None, rt_ms, **more)


def test_answers_in_any_order_become_votes_for_the_odd_one(tmp_path):
    answers = [trial([2, 0, 1], "1"), trial([0, 1, 2], "3"), trial([1, 2, 0], "1")]
    uncounted = [trial([0, 1, 2], ""), trial([0, 1, 2], "1", excluded="too fast")]
    triplets = read_triplets(frozen(tmp_path, answers + uncounted))
    assert (triplets.images.tolist(), triplets.votes.tolist()) == ([[0, 1, 2]], [[0, 1, 2]])


def test_in_an_anchored_triplet_the_picture_not_chosen_is_left_out(tmp_path):
    answers = [trial([4, 0, 1], "1"), trial([4, 1, 0], "2"), trial([4, 1, 0], "1"), trial([0, 4, 1], "1")]
    triplets = read_triplets(frozen(tmp_path, answers, anchored=True))
    assert (triplets.images.tolist(), triplets.votes.tolist()) == ([[0, 1, 4], [4, 0, 1]], [[0, 1, 0], [0, 1, 2]])


def test_no_counted_answer_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no triplet has an answer"):
        read_triplets(frozen(tmp_path, [trial([0, 1, 2], "1", excluded="too fast")]))


def random_trials(seed, count, answers, splits=("",)):
    rng = random.Random(seed)
    return [
        trial(rng.sample(range(count), 3), rng.choice("12"), rng.uniform(300, 3000), split=rng.choice(splits))
        for _ in range(answers)
    ]


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(10, 40), st.sampled_from([200, 20_000]), st.booleans())
def test_a_split_by_object_tests_no_pair_that_was_trained_on(tmp_path_factory, seed, count, answers, anchored):
    dataset = frozen(tmp_path_factory.mktemp("split"), random_trials(seed, count, answers), count, anchored, seed)
    triplets, splits = read_triplets(dataset), np.array([stimulus.split for stimulus in dataset.stimuli])
    train, val, test = (splits[triplets.images[triplets.rows(split)]] for split in SPLITS)
    assert (train == "train").all() and (val != "test").all() and (val == "val").any(axis=1).all()
    assert ((test == "test").sum(axis=1) >= (3 if "all three" in triplets.how_split else 2)).all()
    assert (
        triplets.votes.sum() == answers and triplets.is_test_answer.sum() == triplets.votes[triplets.rows("test")].sum()
    )
    assert np.array_equal(np.flatnonzero(np.isfinite(triplets.slowness)), triplets.rows("train"))


def test_with_enough_triplets_all_three_test_images_are_new(tmp_path):
    assert "all three" in read_triplets(frozen(tmp_path, random_trials(0, 60, 30_000), 60)).how_split


@settings(max_examples=10)
@given(st.integers(0, 99), st.booleans())
def test_a_split_by_triplet_keeps_the_same_three_images_together(tmp_path_factory, seed, anchored):
    dataset = frozen(tmp_path_factory.mktemp("split"), random_trials(seed, 10, 800), 10, anchored, seed)
    triplets = read_triplets(dataset, "triplet")
    sets = [set(map(frozenset, triplets.images[triplets.rows(split)].tolist())) for split in SPLITS]
    assert sum(map(len, sets)) == len(set.union(*sets)) and len(sets[0]) > len(sets[2]) > len(sets[1]) > 0


def test_a_split_that_the_data_brings_is_kept_and_validation_comes_from_training(tmp_path):
    trials = random_trials(0, 30, 1000, ["train", "train", "test"])
    triplets, given = read_triplets(frozen(tmp_path, trials, 30)), Counter(trial.split for trial in trials)
    train, val, test = (triplets.votes[triplets.rows(split)].sum() for split in SPLITS)
    assert (train + val, test) == (given["train"], given["test"]) and 0.05 < val / train < 0.2


def test_a_slow_person_does_not_make_their_triplets_slow():
    people, rts_ms = np.array([0, 0, 1, 1, 1]), np.array([100, 400, 1000, 4000, np.nan])
    slowness = mean_slowness(people, rts_ms, np.arange(5))
    assert slowness == pytest.approx(np.log([0.5, 2, 0.5, 2, np.nan]), nan_ok=True)
