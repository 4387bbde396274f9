"""RT labels. The default is a shrunk additive model, which tells slow images from slow people and hard conditions.

    log RT = mean + average effect of the trial's stimuli + participant + context + noise

All effects are ridge-penalised, with penalties estimated from the data by Schall's iteration
(Biometrika 78, 1991). Each participant's trials are weighted by that person's precision.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from experiments.datasets.timed_trials import TimedTrials

ROUNDS = 12
# Keeps the system well-posed when an effect seems to explain nothing, or everything.
PENALTY_RANGE = (0.01, 200.0)
# A participant's variance is shrunk towards the pooled one, as if by this many trials.
PRIOR_TRIALS = 20

Vector = NDArray[np.float64]


class RtLabels(NamedTuple):
    rt_ms: Vector
    se_ms: Vector
    counts: Vector
    readings: Vector
    """For each trial, what it says of its stimuli. The labels' reliability is measured on these."""


def plain_means(timed: TimedTrials, stimuli: int) -> RtLabels:
    counts = timed.sums(np.ones_like(timed.rt_ms), stimuli)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = timed.sums(timed.rt_ms, stimuli) / counts
        variances = (timed.sums(timed.rt_ms**2, stimuli) - counts * means**2).clip(0) / (counts - 1)
        return RtLabels(means, np.sqrt(variances / counts), counts, timed.rt_ms)


class _Design:
    """Trials × effects, in three blocks that are never joined, which would double the memory."""

    def __init__(self, timed: TimedTrials, stimuli: int) -> None:
        trials = len(timed.sizes)
        starts = np.concatenate([[0], np.cumsum(timed.sizes)]).astype(np.int32)
        shares = sparse.csr_array((np.repeat(1 / timed.sizes, timed.sizes), timed.judged, starts), (trials, stimuli))
        ones, rows = np.ones(trials), np.arange(trials + 1, dtype=np.int32)
        self.blocks = [shares, *(sparse.csr_array((ones, c, rows)) for c in (timed.participants, timed.contexts))]
        self.block_of = np.repeat(np.arange(3), [block.shape[1] for block in self.blocks])
        self._sizes = timed.sizes

    def predict(self, effects: Vector, first_block: int = 0) -> Vector:
        total = self.blocks[first_block] @ effects[self.block_of == first_block]
        for number in range(first_block + 1, 3):
            total += self.blocks[number] @ effects[self.block_of == number]
        return total

    def gather(self, values: Vector) -> Vector:
        return np.concatenate([block.T @ values for block in self.blocks])

    def information(self, weights: Vector) -> Vector:
        """The diagonal of the normal equations."""
        shares, *others = self.blocks
        return np.concatenate([shares.T @ (weights / self._sizes), *(block.T @ weights for block in others)])

    def solve(self, weights: Vector, ridge: Vector, diagonal: Vector, target: Vector, guess: Vector) -> Vector:
        shape = (len(guess), len(guess))
        normal = LinearOperator(shape, lambda x: self.gather(weights * self.predict(x)) + ridge * x, dtype=np.float64)
        preconditioner = sparse.diags_array(1 / diagonal)
        return cg(normal, self.gather(weights * target), guess, rtol=1e-5, maxiter=500, M=preconditioner)[0]


def shrunk_effects(timed: TimedTrials, stimuli: int) -> RtLabels:
    """Each stimulus's RT for a typical person and context."""
    if not len(timed.rt_ms):
        return plain_means(timed, stimuli)
    design = _Design(timed, stimuli)
    block_of = design.block_of
    centred = np.log(timed.rt_ms)
    centred -= (mean := centred.mean())
    trials_of = np.bincount(timed.participants)

    penalties, weights, effects = np.ones(3), np.ones(len(centred)), np.zeros(len(block_of))
    for _ in range(ROUNDS):
        ridge, information = penalties[block_of], design.information(weights)
        effects = design.solve(weights, ridge, information + ridge, centred, effects)
        squares = (centred - design.predict(effects)) ** 2

        # The diagonal of the normal equations stands in for their costly inverse.
        freedom = np.bincount(block_of, information / (information + ridge))
        noise = max(float(weights @ squares / max(len(centred) - freedom.sum(), 1)), 1e-12)
        spread = np.bincount(block_of, effects**2) / np.maximum(freedom, 1e-12)
        penalties = np.clip(noise / np.maximum(spread, 1e-12), *PENALTY_RANGE)

        pooled = max(squares.mean(), 1e-12)
        variances = (np.bincount(timed.participants, squares) + PRIOR_TRIALS * pooled) / (trials_of + PRIOR_TRIALS)
        weights = pooled / variances[timed.participants]

    rt_ms = np.exp(mean + effects[:stimuli])
    counts = timed.sums(np.ones_like(centred), stimuli)
    # If no stimulus was timed twice, nothing tells noise from effect.
    se_ms = rt_ms * np.sqrt(noise / (information + ridge)[:stimuli]) * (1 if counts.max() > 1 else np.nan)
    return RtLabels(rt_ms, se_ms, counts, centred - design.predict(effects, first_block=1))
