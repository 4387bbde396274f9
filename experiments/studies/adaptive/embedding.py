"""A Bayesian embedding of the stimuli that explains triplet answers. No database.

A pair is called the similar one with a probability that goes as (blur + distance²) ** -sharpness, much as in t-STE,
and some answers are guesses. A stimulus's point is a linear map of its features, if there
are any, plus an offset of its own. The posterior is a Gaussian for each coordinate, fitted by stochastic variational
inference. The priors' variances are fitted too, so needless dimensions and useless features shrink away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 8
MOST_FEATURES = 64
GUESSES = 0.1
SHARPNESS = 3.0
BATCH = 1500
RATE = 0.03
# Each fit starts with a spell in which unused dimensions may come back, and folds may open.
LOOSE_SHARE, LOOSE_VARIANCE, LOOSE_JITTER = 0.3, 0.1, 0.3
MEAN_SQUARE = 9

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def pairs_of(triplets: Indices, anchored: bool) -> Indices:
    """triplets × answers × 2: the pair that each answer calls similar."""
    return triplets[:, [[0, 1], [0, 2]] if anchored else [[1, 2], [0, 2], [0, 1]]]


def leading_components(features: Floats) -> Floats:
    """Of features that are compared by their cosine. A stimulus's mean square is 1."""
    unit = features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12)
    vectors, roots, _ = np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False)
    components = (vectors * roots)[:, :MOST_FEATURES]
    return components / np.sqrt((components**2).sum(axis=1).mean()).clip(1e-12)


@dataclass
class Embedding:
    features: Floats
    """stimuli × components, of which there may be none."""
    means: Floats
    """The stimuli's offsets, and below them the map of the features."""
    log_spreads: Floats
    log_sharpness: float = float(np.log(SHARPNESS))
    log_blur: float = 0

    @classmethod
    def blank(cls, features: Floats, rng: np.random.Generator) -> "Embedding":
        count, components = features.shape
        means = rng.normal(0, 0.1, (count + components, DIMENSIONS))
        means[count:] = np.eye(components, DIMENSIONS)
        return cls(features, means, np.full(means.shape, np.log(0.2)))

    def _placed(self, values: Floats) -> Floats:
        count = len(self.features)
        return values[:count] + self.features @ values[count:]

    @property
    def points(self) -> Floats:
        return self._placed(self.means)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Points that might be the true ones."""
        return self._placed(self.means + np.exp(self.log_spreads) * rng.standard_normal(self.means.shape))

    def chances(self, pairs: Indices, points: Floats | None = None) -> Floats:
        """Of each answer."""
        _, squares = _gaps(self.points if points is None else points, pairs)
        attended = _softmax(-np.exp(self.log_sharpness) * np.log1p(squares / np.exp(self.log_blur)))
        return (1 - GUESSES) * attended + GUESSES / pairs.shape[1]

    def accuracy(self, pairs: Indices, answers: Indices) -> float:
        return float((self.chances(pairs).argmax(axis=1) == answers).mean())

    def _priors(self) -> Floats:
        """The variances that suit the posterior best, for each dimension of the offsets and of the map."""
        squares = np.split(self.means**2 + np.exp(2 * self.log_spreads), [len(self.features)])
        return np.vstack([np.broadcast_to(part.mean(axis=0), part.shape) for part in squares if len(part)])

    def fit(self, pairs: Indices, answers: Indices, steps: int, rng: np.random.Generator) -> None:
        """From where it stands, by Adam. The second half of the steps slows down, and is averaged."""
        self._loosen(rng)
        values = np.concatenate([self.means.ravel(), self.log_spreads.ravel(), [self.log_sharpness, self.log_blur]])
        momentum, power, average = np.zeros((3, len(values)))
        for step in range(1, steps + 1):
            some = rng.integers(len(pairs), size=BATCH) if len(pairs) > BATCH else slice(None)
            slope = self._slope(pairs[some], answers[some], len(pairs), rng, is_loose=step < LOOSE_SHARE * steps)
            momentum += 0.1 * (slope - momentum)
            power += 0.01 * (slope**2 - power)
            rate = RATE * min(1, step / 10, 2.2 - 2 * step / steps)
            values = values + rate * momentum / (np.sqrt(power / (1 - 0.99**step)) + 1e-8)
            if (averaged := step - steps // 2) > 0:
                average += (values - average) / averaged
            taken = average if step == steps else values
            self.means, self.log_spreads = taken[:-2].reshape(2, -1, DIMENSIONS)
            self.log_sharpness, self.log_blur = taken[-2:]

    def _loosen(self, rng: np.random.Generator) -> None:
        """The scale is free, and is held where the step size suits it."""
        log_factor = np.log(MEAN_SQUARE / self.draw(rng).var(axis=0).sum()) / 2
        self.means, self.log_spreads = self.means * np.exp(log_factor), self.log_spreads + log_factor
        self.log_blur += 2 * log_factor
        self.means += rng.normal(0, LOOSE_VARIANCE**0.5 / 4, self.means.shape) * (self._priors() < LOOSE_VARIANCE)

    def _slope(
        self, pairs: Indices, answers: Indices, total: int, rng: np.random.Generator, *, is_loose: bool
    ) -> Floats:
        """Of the evidence's lower bound, from one draw and one batch."""
        rows, count = np.arange(len(pairs)), len(self.features)
        sharpness, blur, spreads = np.exp(self.log_sharpness), np.exp(self.log_blur), np.exp(self.log_spreads)
        jitter = spreads * rng.normal(0, LOOSE_JITTER if is_loose else 1, spreads.shape)
        gaps, squares = _gaps(self._placed(self.means + jitter), pairs)
        logits = -sharpness * np.log1p(squares / blur)
        of_logits = -_softmax(logits)
        attended = -(1 - GUESSES) * of_logits[rows, answers]
        of_logits[rows, answers] += 1
        of_logits *= (attended / (attended + GUESSES / pairs.shape[1]) * total / len(pairs))[:, None]
        of_squares = of_logits * -sharpness / (blur + squares)
        pulls = (2 * of_squares[..., None] * gaps).ravel()
        first, second = ((DIMENSIONS * pairs[..., end, None] + np.arange(DIMENSIONS)).ravel() for end in (0, 1))
        size = count * DIMENSIONS
        of_points = (np.bincount(first, pulls, size) - np.bincount(second, pulls, size)).reshape(count, -1)
        of_values = np.vstack([of_points, self.features.T @ of_points])
        priors = self._priors().clip(LOOSE_VARIANCE * is_loose)
        of_means, of_spreads = of_values - self.means / priors, of_values * jitter + 1 - spreads**2 / priors
        # Weak priors keep these two from running off together.
        of_sharpness = (of_logits * logits).sum() - 4 * (self.log_sharpness - np.log(SHARPNESS))
        of_blur = -(of_squares * squares).sum() - self.log_blur / 2
        return np.concatenate([of_means.ravel(), of_spreads.ravel(), [of_sharpness, of_blur]])


def _gaps(points: Floats, pairs: Indices) -> tuple[Floats, Floats]:
    gaps = points.take(pairs[..., 0], axis=0) - points.take(pairs[..., 1], axis=0)
    return gaps, np.einsum("tod,tod->to", gaps, gaps)


def _softmax(logits: Floats) -> Floats:
    """The logits are never above 0, and fall only with the logarithm of a distance."""
    weights = np.exp(logits)
    return weights / (weights @ np.ones(logits.shape[1]))[:, None]
