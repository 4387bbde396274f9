from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.datasets.errors import InputError
from experiments.datasets.records import SPLITS, Stimulus
from experiments.datasets.splits import assign_splits
from tests.support.studies import imaginary_stimuli

collections = st.lists(
    st.tuples(st.integers(0, 80), st.sampled_from("abc"), st.sampled_from(["", "", "g", "h", "i"])), max_size=60
).map(
    lambda rows: [
        Stimulus(f"{at}.png", f"file{file}", label, group=group) for at, (file, label, group) in enumerate(rows)
    ]
)


def split(stimuli, seed=0, classmates=1):
    return assign_splits(stimuli, seed, 0.1, 0.2, classmates)


@given(collections, st.integers(0, 99), st.integers(1, 3))
def test_no_group_or_duplicate_straddles_a_split(stimuli, seed, classmates):
    splits = defaultdict(set)
    for stimulus in split(stimuli, seed, classmates):
        assert stimulus.split in SPLITS
        splits[stimulus.file].add(stimulus.split)
        splits[stimulus.group or stimulus.image].add(stimulus.split)
    assert all(len(found) == 1 for found in splits.values())


@given(collections, st.integers(0, 99), st.randoms())
def test_splits_depend_on_the_seed_and_not_on_the_order(stimuli, seed, rng):
    assert set(split(stimuli, seed)) == set(split(rng.sample(stimuli, len(stimuli)), seed))


def test_classes_get_their_shares():
    stimuli = imaginary_stimuli(16, 10).stimuli
    counts = Counter((stimulus.label, stimulus.split) for stimulus in split(stimuli))
    assert {tuple(counts[f"c{label}", name] for name in SPLITS) for label in range(16)} == {(7, 1, 2)}
    assert split(stimuli, seed=1) != split(stimuli, seed=2)


@given(st.integers(2, 30), st.integers(2, 4))
def test_a_class_enters_a_split_with_enough_classmates(size, classmates):
    counts = Counter((s.label, s.split) for s in split(imaginary_stimuli(5, size).stimuli, classmates=classmates))
    assert min(counts.values()) >= min(size, classmates)


def test_a_given_test_split_stays_and_validation_comes_from_training():
    given_splits = [
        replace(s, split="test" if at % 2 else "train") for at, s in enumerate(imaginary_stimuli(4, 20).stimuli)
    ]
    moves = Counter(
        (before.split, after.split) for before, after in zip(given_splits, split(given_splits), strict=True)
    )
    assert moves == {("test", "test"): 40, ("train", "train"): 36, ("train", "val"): 4}


def test_a_group_in_two_given_splits_is_refused():
    with pytest.raises(InputError, match="group 'ann' is in two splits"):
        split([Stimulus("a", "1", group="ann", split="train"), Stimulus("b", "2", group="ann", split="test")])
