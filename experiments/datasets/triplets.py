"""A dataset's answers as distinct triplets with vote counts, split for training and testing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.errors import InputError
from experiments.datasets.folder import PsychDataset
from experiments.datasets.records import SPLITS, TRIPLET_TASKS, first_option

SplitBy = Literal["object", "triplet"]
TRAIN, VAL, TEST, UNUSED = range(4)
# With fewer triplets than this, a split by object also takes those with one image fewer of its own.
ENOUGH = 100


@dataclass(frozen=True)
class Triplets:
    images: NDArray[np.int64]
    """triplets × 3 positions of stimuli. The reference of an anchored triplet comes first."""
    votes: NDArray[np.float32]
    """How often each of the three was left out of the similar pair."""
    splits: NDArray[np.int64]
    slowness: NDArray[np.float64]
    """The mean log RT, less each participant's own mean. NaN where there is no RT, and outside training."""
    new_images: NDArray[np.int64] | None
    """How many of the three are test images, in a split by object."""
    anchored: bool
    brings_split: bool
    how_split: str
    is_test_answer: NDArray[np.bool_]
    """For each counted trial that has an answer."""

    def rows(self, split: str) -> NDArray[np.int64]:
        return np.flatnonzero(self.splits == SPLITS.index(split))

    @property
    def chance(self) -> float:
        return 1 / 2 if self.anchored else 1 / 3


def read_triplets(dataset: PsychDataset, by: SplitBy = "object") -> Triplets:
    """A split that came with the trials goes before `by`."""
    manifest = dataset.manifest
    if manifest.task not in TRIPLET_TASKS:
        raise InputError(f"{manifest.name}: holds {manifest.task or 'no'} trials, and no triplets")
    trials = dataset.counted_trials(["participant", "split", "response", "rt_ms"])
    answered = trials["response"].astype(bool)
    if not answered.any():
        raise InputError(f"{manifest.name}: no triplet has an answer that counts")
    trials = {name: column[answered] for name, column in trials.items()}

    shown, anchors = trials["images"], first_option(manifest.image_columns)
    place = trials["response"].astype(np.int64) - 1
    odd = shown[np.arange(len(shown)), 2 - place if anchors else place]
    shown = np.hstack([shown[:, :anchors], np.sort(shown[:, anchors:])])
    image_splits = np.array([SPLITS.index(stimulus.split) for stimulus in dataset.stimuli])
    stated = np.select([trials["split"] == split for split in SPLITS], [TRAIN, VAL, TEST], UNUSED)
    of_images = image_splits[shown]
    is_given = bool((stated != np.where(np.ptp(of_images, axis=1), UNUSED, of_images[:, 0])).any())

    row_of = _numbered([*shown.T, stated])
    first = np.unique(row_of, return_index=True)[1]
    images, votes = shown[first], np.zeros((len(first), 3), np.float32)
    np.add.at(votes, (row_of, (shown == odd[:, None]).argmax(axis=1)), 1)

    new_images = None
    if is_given or by == "triplet":
        splits = _by_triplet(images, stated[first] if is_given else np.full(len(first), TRAIN), dataset)
        how_split = "as the data splits them" if is_given else "at random, so test triplets show training images"
    else:
        splits, how_split = _by_object(image_splits[images])
        new_images = (image_splits[images] == TEST).sum(axis=1)
    slowness = mean_slowness(trials["participant"], np.where(splits[row_of] == TRAIN, trials["rt_ms"], np.nan), row_of)
    return Triplets(
        images, votes, splits, slowness, new_images, bool(anchors), is_given, how_split, splits[row_of] == TEST
    )


def _numbered(columns: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """Equal rows get one number, in sorted order. Several times as quick as `np.unique` along an axis."""
    numbers = columns[0].astype(np.int64)
    for column in columns[1:]:
        numbers = np.unique(numbers * (column.max() + 1) + column, return_inverse=True)[1]
    return numbers


def _by_triplet(images: NDArray[np.int64], stated: NDArray[Any], dataset: PsychDataset) -> NDArray[Any]:
    """A missing split is taken from training. Questions about the same three images stay together."""
    counts, splits = dataset.manifest.images, stated.copy()
    set_of = _numbered(list(np.sort(images).T))
    training = np.random.default_rng(dataset.manifest.seed).permutation(np.unique(set_of[stated == TRAIN]))
    taken = 0
    for split in (TEST, VAL):
        if split not in stated:
            count = max(1, round(len(training) * counts[SPLITS[split]] / sum(counts.values())))
            splits[np.isin(set_of, training[taken : taken + count]) & (stated == TRAIN)] = split
            taken += count
    return splits


def _by_object(image_splits: NDArray[Any]) -> tuple[NDArray[Any], str]:
    train, val, test = ((image_splits == split).sum(axis=1) for split in (TRAIN, VAL, TEST))
    val[test > 0] = 0
    # With two such images, each of a triplet's pairs has one that training never saw.
    least_test = 3 if (test == 3).sum() >= ENOUGH else 2
    least_val = 2 if (val >= 2).sum() >= ENOUGH else 1
    splits = np.select([train == 3, val >= least_val, test >= least_test], [TRAIN, VAL, TEST], UNUSED)
    return splits, f"by object: {'all three' if least_test == 3 else 'at least two'} images of a test triplet are new"


def mean_slowness(people: NDArray[Any], rts_ms: NDArray[Any], question_of: NDArray[Any]) -> NDArray[np.float64]:
    """For each question, the mean of its log RTs, each less its participant's mean. NaN where it has none."""
    timed, questions = rts_ms > 0, question_of.max() + 1
    logs, person = np.log(rts_ms[timed]), np.unique(people[timed], return_inverse=True)[1]
    logs -= (np.bincount(person, logs) / np.bincount(person))[person]
    with np.errstate(invalid="ignore"):
        return np.bincount(question_of[timed], logs, questions) / np.bincount(question_of[timed], None, questions)
