"""Choosing the triplets whose answers will teach an embedding most. No database."""

import numpy as np

from experiments.studies.adaptive.embedding import BATCH, Embedding, Floats, Indices, pairs_of
from experiments.studies.adaptive.holdout import is_held_out

CANDIDATES = 40
DRAWS = 24
PICKS_AT_ONCE = 500
FEWEST_STEPS, MOST_STEPS, PASSES = 500, 5000, 30
FITS_FROM_NOTHING = 4


def random_triplets(stimuli: int, count: int, rng: np.random.Generator) -> Indices:
    first, second, third = (rng.integers(stimuli - taken, size=count) for taken in range(3))
    second += second >= first
    third += third >= np.minimum(first, second)
    third += third >= np.maximum(first, second)
    return np.stack([first, second, third], axis=1)


class TripletSampler:
    def __init__(self, features: Floats, anchored: bool, random_share: float, seed: int) -> None:
        self._anchored, self._random_share, self._seed = anchored, random_share, seed
        self._rng = np.random.default_rng(seed)
        self.embedding = Embedding.blank(features, self._rng)
        self._learnt = 0

    def learn(self, triplets: Indices, answers: Indices) -> None:
        """All answers so far, but for the random share. Each is the place of its option, from 0."""
        pairs, steps = (
            pairs_of(triplets, self._anchored),
            min(max(FEWEST_STEPS, PASSES * len(triplets) // BATCH), MOST_STEPS),
        )
        for _ in range(bool(len(pairs)) * (1 if len(pairs) <= 2 * self._learnt else FITS_FROM_NOTHING)):
            self.embedding.fit(pairs, answers, steps, self._rng)
        self._learnt = len(pairs)

    def accuracy(self, triplets: Indices, answers: Indices) -> float:
        return self.embedding.accuracy(pairs_of(triplets, self._anchored), answers)

    def choose(self, wanted: int) -> Indices:
        """Each is the best of a few random ones, which keeps them varied. Of the random share's, none can win."""
        draws = [self.embedding.draw(self._rng) for _ in range(DRAWS)]
        chosen = [np.empty((0, 3), np.intp)]
        for start in range(0, wanted, PICKS_AT_ONCE):
            picks = min(PICKS_AT_ONCE, wanted - start)
            offered = random_triplets(len(draws[0]), picks * CANDIDATES, self._rng)
            pairs = pairs_of(offered, self._anchored)
            chances = np.stack([self.embedding.chances(pairs, points) for points in draws])
            # What the answer would tell of the embedding: its uncertainty, less that which is people's own noise.
            gains = _entropy(chances.mean(axis=0)) - _entropy(chances).mean(axis=0)
            gains[is_held_out(offered, self._random_share, self._seed)] = -np.inf
            best = gains.reshape(picks, CANDIDATES).argmax(axis=1)
            chosen.append(offered.reshape(picks, CANDIDATES, 3)[np.arange(picks), best])
        return np.concatenate(chosen)


def _entropy(chances: Floats) -> Floats:
    return -(chances * np.log(chances)) @ np.ones(chances.shape[-1])
