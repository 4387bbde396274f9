"""How far labels would agree with those from other people."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from experiments.datasets.timed_trials import TimedTrials

HALVINGS = 40
TARGET = 0.8
MIN_STIMULI = 10


class Reliability(BaseModel):
    split_half: float
    """The correlation of per-stimulus RTs between two random halves of the participants."""
    whole: float
    """The same for all the data, by the Spearman-Brown formula."""
    more_judgments_per_stimulus: int | None
    """To reach 0.8. None if the RTs show no sign of an image effect."""


def split_half(timed: TimedTrials, readings: NDArray[np.float64], stimuli: int) -> Reliability | None:
    people = np.unique(timed.participants)
    if len(people) < 2:
        return None
    ones = np.ones_like(readings)
    totals, counts = timed.sums(readings, stimuli), timed.sums(ones, stimuli)
    rng = np.random.default_rng(0)
    correlations, inverse_sizes = [], []
    for _ in range(HALVINGS):
        side = np.zeros(people[-1] + 1)
        side[rng.permutation(people)[: len(people) // 2]] = 1
        in_half = side[timed.participants]
        total, count = timed.sums(readings * in_half, stimuli), timed.sums(in_half, stimuli)
        both = (count > 0) & (count < counts)
        first, second = total[both] / count[both], (totals - total)[both] / (counts - count)[both]
        if both.sum() >= MIN_STIMULI and first.std() > 1e-9 and second.std() > 1e-9:
            correlations.append(np.corrcoef(first, second)[0, 1])
            inverse_sizes.append(np.mean(1 / count[both] + 1 / (counts - count)[both]) / 2)
    if not correlations:
        return None

    half = float(np.mean(correlations))
    if half <= 0:
        return Reliability(split_half=round(half, 3), whole=0, more_judgments_per_stimulus=None)
    # Noise over signal, for one judgment. With equal halves, `whole` is the familiar 2r / (1 + r).
    noise_ratio = (1 - half) / half / float(np.mean(inverse_sizes))
    typical_count = 1 / float(np.mean(1 / counts[counts > 0]))
    return Reliability(
        split_half=round(half, 3),
        whole=round(1 / (1 + noise_ratio / typical_count), 3),
        more_judgments_per_stimulus=max(0, math.ceil(noise_ratio * TARGET / (1 - TARGET) - typical_count)),
    )


class NoiseCeiling(BaseModel):
    """Bounds on the accuracy that any model could reach, from triplets that were answered more than once."""

    triplets: int
    answers: int
    upper: float
    """Answers that match their triplet's majority. It is too high, since each helps to make that majority."""
    lower: float
    """Answers that match the majority of the other answers."""


class TripletVotes:
    def __init__(self, anchors: int) -> None:
        self._anchors = anchors
        self._triplets, self._choices = array("i"), array("b")

    def add(self, images: NDArray[np.intp], chosen: NDArray[np.intp]) -> None:
        """A triplet is the same in any order of its options."""
        options = np.sort(images[:, self._anchors :])
        self._triplets.frombytes(np.hstack([images[:, : self._anchors], options]).astype(np.int32).tobytes())
        self._choices.frombytes((options == chosen[:, None]).argmax(axis=1).astype(np.int8).tobytes())

    def ceiling(self) -> NoiseCeiling | None:
        if not self._choices:
            return None
        first, second, third = np.asarray(self._triplets).reshape(-1, 3).T
        span = int(max(first.max(), second.max(), third.max())) + 1
        _, triplet_of = np.unique((first.astype(np.int64) * span + second) * span + third, return_inverse=True)
        repeated = np.bincount(triplet_of)[triplet_of] > 1
        if not repeated.any():
            return None
        _, triplet_of = np.unique(triplet_of[repeated], return_inverse=True)
        votes = np.zeros((triplet_of.max() + 1, 3))
        np.add.at(votes, (triplet_of, np.asarray(self._choices)[repeated]), 1)

        matches = 0.0
        for option in range(3):
            others = votes - np.eye(3)[option]
            leading = others == others.max(axis=1, keepdims=True)
            matches += votes[:, option] @ (leading[:, option] / leading.sum(axis=1))  # ties share the credit
        answers = int(votes.sum())
        upper = votes.max(axis=1).sum() / answers
        return NoiseCeiling(
            triplets=len(votes), answers=answers, upper=round(upper, 4), lower=round(matches / answers, 4)
        )
