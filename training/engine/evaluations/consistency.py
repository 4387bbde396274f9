"""Error consistency (Geirhos et al. 2020): whether two observers err on the same trials more than by chance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.engine.evaluations.bench import Floats

MIN_SHARED_TRIALS = 5
MAX_PEOPLE = 500


def kappa(count: Floats, first: Floats, second: Floats, both: Floats) -> Floats:
    """From the number of trials, and of those that either or both got right. NaN where it is undefined."""
    with np.errstate(invalid="ignore", divide="ignore"):
        observed = (count - first - second + 2 * both) / count
        expected = (first * second + (count - first) * (count - second)) / count**2
        return (observed - expected) / (1 - expected)


def with_model(people: NDArray[Any], levels: NDArray[Any], theirs: NDArray[Any], ours: NDArray[Any]) -> Floats:
    """For each person with whom it is defined, the mean of kappa over levels."""
    shape = (people.max() + 1, levels.max() + 1)
    cells = np.ravel_multi_index((people, levels), shape)
    parts = (np.ones(len(cells)), theirs, ours, theirs * ours)
    sums = np.array([np.bincount(cells, part, np.prod(shape)) for part in parts], float)
    kappas = np.ma.masked_invalid(kappa(*sums).reshape(shape))
    return kappas.mean(axis=1).compressed()


def between_people(people: NDArray[Any], levels: NDArray[Any], questions: NDArray[Any], right: NDArray[Any]) -> float:
    """The mean over levels and pairs of people, on the questions that both answered. NaN if too few are shared."""
    from scipy.sparse import csr_array

    firsts = np.unique(people.astype(np.int64) * (questions.max() + 1) + questions, return_index=True)[1]
    firsts, found = firsts[people[firsts] < MAX_PEOPLE], []
    for level in np.unique(levels[firsts]):
        rows = firsts[levels[firsts] == level]
        places = (people[rows], questions[rows])
        asked, got = csr_array((np.ones(len(rows)), places)), csr_array((right[rows].astype(float), places))
        count, first, both = ((one @ other.T).toarray() for one, other in ((asked, asked), (got, asked), (got, got)))
        kappas = kappa(count, first, first.T, both)[np.triu(count >= MIN_SHARED_TRIALS, 1)]
        found += kappas[np.isfinite(kappas)].tolist()
    return float(np.mean(found)) if found else np.nan
