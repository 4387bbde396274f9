"""The share of triplets that stays random, and alone serves for evaluation."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def is_held_out(triplets: ArrayLike, share: float, seed: int) -> NDArray[np.bool_]:
    """By a hash of the three stimuli, so that no question about them is ever both learnt from and tested on."""
    columns = np.sort(np.asarray(triplets, np.uint64).reshape(-1, 3)).T
    mixed = np.full(columns.shape[1], seed, np.uint64)
    for column in (*columns, columns[0]):
        mixed = (mixed + column + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed / 2.0**64 < share
