"""Error consistency (Geirhos et al. 2020): whether two observers err on the same trials more than by chance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.engine.evaluations.bench import Floats
from training.engine.scores import Score

MIN_SHARED_TRIALS = 5
MAX_PEOPLE = 500


def kappa(count: Floats, first: Floats, second: Floats, both: Floats) -> Floats:
    """From the number of trials, and of those that either or both got right. NaN where it is undefined."""
    with np.errstate(invalid="ignore", divide="ignore"):
        observed = (count - first - second + 2 * both) / count
        expected = (first * second + (count - first) * (count - second)) / count**2
        return (observed - expected) / (1 - expected)


def with_model(
    people: NDArray[Any], levels: NDArray[Any], questions: NDArray[Any], theirs: NDArray[Any], ours: NDArray[Any]
) -> Score | None:
    """The mean of kappa over each person's levels, and then over people. None where it is defined for nobody.

    People share their questions, so both are samples. A question's pull is by the jackknife.
    """
    shape = (people.max() + 1, levels.max() + 1)
    cells = np.ravel_multi_index((people, levels), shape)
    of_trials = np.array([np.ones(len(cells)), theirs, ours, theirs * ours], float)
    sums = np.array([np.bincount(cells, part, np.prod(shape)) for part in of_trials])
    kappas = np.ma.masked_invalid(kappa(*sums).reshape(shape))
    of_people = kappas.mean(axis=1)
    if not (count := of_people.count()):
        return None
    value = float(of_people.mean())
    in_cell = np.nan_to_num(kappa(*sums)[cells] - kappa(*(sums[:, cells] - of_trials)))
    pulls = np.bincount(questions, in_cell / kappas.count(axis=1).clip(1)[people] / count)
    deviations = (of_people - value).filled(0)[np.unique(people)]
    parts = value + len(pulls) * (pulls - pulls.mean())
    return Score("error_consistency", "", value, parts, value + deviations * len(deviations) / count)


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
