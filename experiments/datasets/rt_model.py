"""A shrunk additive model of log RT, which tells slow images from slow people and hard conditions.

    log RT = mean + average effect of the trial's stimuli + participant + context + noise

All effects are ridge-penalised, with penalties estimated from the data by Schall's iteration
(Biometrika 78, 1991). Each participant's trials are weighted by that person's precision.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

ROUNDS = 12
# Keeps the system well-posed when an effect seems to explain nothing, or everything.
PENALTY_RANGE = (0.01, 200.0)
# A participant's variance is shrunk towards the pooled one, as if by this many trials.
PRIOR_TRIALS = 20


def stimulus_rts(
    stimulus_count: int,
    judged: NDArray[np.int32],
    sizes: NDArray[np.int32],
    participants: NDArray[np.int32],
    contexts: NDArray[np.int32],
    rt_ms: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Each stimulus's RT for a typical person and context.

    `judged` lists the stimuli of all trials end to end, and `sizes` says how many each trial has.
    """
    starts = np.concatenate([[0], np.cumsum(sizes)])
    stimuli = sparse.csr_array((np.repeat(1 / sizes, sizes), judged, starts), shape=(len(sizes), stimulus_count))
    blocks = [stimuli, _indicators(participants), _indicators(contexts)]
    design = sparse.hstack(blocks, format="csr")
    squares = design.power(2)
    block_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    log_rt = np.log(rt_ms)
    mean = log_rt.mean()
    centred = log_rt - mean
    trials_of = np.bincount(participants)

    penalties = np.ones(len(blocks))
    weights = np.ones(len(log_rt))
    effects = np.zeros(design.shape[1])
    for _ in range(ROUNDS):
        ridge = penalties[block_of]
        information = squares.T @ weights
        effects = _solve(design, weights, ridge, information, centred, effects)
        residuals = centred - design @ effects

        # The diagonal of the normal equations stands in for their costly inverse.
        freedom = np.bincount(block_of, information / (information + ridge))
        noise = max(weights @ residuals**2 / max(len(log_rt) - freedom.sum(), 1), 1e-12)
        spread = np.bincount(block_of, effects**2) / np.maximum(freedom, 1e-12)
        penalties = np.clip(noise / np.maximum(spread, 1e-12), *PENALTY_RANGE)

        pooled = max(np.mean(residuals**2), 1e-12)
        variances = (np.bincount(participants, residuals**2) + PRIOR_TRIALS * pooled) / (trials_of + PRIOR_TRIALS)
        weights = pooled / variances[participants]
    return np.exp(mean + effects[block_of == 0])


def _indicators(codes: NDArray[np.int32]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1, dtype=np.int32)))


def _solve(
    design: sparse.csr_array,
    weights: NDArray[np.float64],
    ridge: NDArray[np.float64],
    information: NDArray[np.float64],
    target: NDArray[np.float64],
    guess: NDArray[np.float64],
) -> NDArray[np.float64]:
    shape = (len(guess), len(guess))
    normal = LinearOperator(shape, lambda x: design.T @ (weights * (design @ x)) + ridge * x, dtype=np.float64)
    preconditioner = sparse.diags_array(1 / (information + ridge))
    solution, _ = cg(normal, design.T @ (weights * target), guess, rtol=1e-6, maxiter=500, M=preconditioner)
    return solution
