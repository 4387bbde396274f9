"""Choosing the stimuli whose RT labels another judgment would improve most. No database."""

import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from experiments.datasets.rt_model import shrunk_effects
from experiments.datasets.timed_trials import TimedTrials

# A stimulus's variance is shrunk towards the pooled one, as if by this many trials.
PRIOR_TRIALS = 8


class Doubts:
    """For each stimulus: how uncertain its label is, and how much one judgment of it scatters. Both are in ms²."""

    def __init__(self, timed: TimedTrials, stimuli: int) -> None:
        self._doubt, self._scatter = np.ones((2, stimuli))
        counts = timed.sums(np.ones_like(timed.rt_ms), stimuli)
        if counts.max() < 2:  # nothing tells noise from effect yet, so all get as many
            self._doubt /= 1 + counts
            return
        labels = shrunk_effects(timed, stimuli)
        totals, freedom = timed.sums(labels.readings, stimuli), (counts - 1).clip(0)
        squares = (timed.sums(labels.readings**2, stimuli) - totals**2 / counts.clip(1)).clip(0)
        pooled = max(squares.sum() / freedom.sum(), 1e-9)
        own = (squares + PRIOR_TRIALS * pooled) / (freedom + PRIOR_TRIALS)
        self._doubt, self._scatter = labels.se_ms**2 * own / pooled, labels.rt_ms**2 * own

    def gain(self, judged: Iterable[int]) -> float:
        """The fall in squared error that one more judgment of these promises."""
        return sum(self._doubt[at] ** 2 / (self._doubt[at] + self._scatter[at]) for at in judged)

    def expect(self, judged: Iterable[int]) -> None:
        """Count a judgment that has been asked for, and not yet given."""
        for at in judged:
            self._doubt[at] -= self.gain([at])


class Offers:
    """Trials to choose from, each as the stimuli that it judges."""

    def __init__(self, doubts: Doubts, offered: Sequence[Sequence[int]]) -> None:
        self._doubts, self._offered = doubts, offered
        self._best = [(-doubts.gain(judged), at) for at, judged in enumerate(offered)]
        heapq.heapify(self._best)

    def take(self) -> int | None:
        """The best one's place. Gains only fall, so one that is still first when it is worked out again is the best."""
        while self._best:
            _, at = heapq.heappop(self._best)
            now = (-self._doubts.gain(self._offered[at]), at)
            if not self._best or now <= self._best[0]:
                self._doubts.expect(self._offered[at])
                return at
            heapq.heappush(self._best, now)
        return None
