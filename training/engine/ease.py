"""How easy people found each training image, from its RT."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata


def ease_of(rt_ms: NDArray[np.float64], rt_max_ms: float, scale: Literal["linear", "rank"]) -> NDArray[np.float64]:
    """From 1 for the quickest to 0 for the slowest. A missing RT is NaN, and stays so."""
    if scale == "rank":
        return 1 - (rankdata(rt_ms, nan_policy="omit") - 0.5) / np.isfinite(rt_ms).sum()
    return np.clip((rt_max_ms - rt_ms) / rt_max_ms, 0, 1)


def shuffled(ease: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """The same values on other images. Which images have an RT does not change, since that matters too."""
    known = np.isfinite(ease)
    mixed = ease.copy()
    mixed[known] = rng.permutation(ease[known])
    return mixed
