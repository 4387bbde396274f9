"""How easy people found each training image, from its RT."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.folder import PsychDataset
from training.engine.arms import Arm
from training.engine.targets import dataset_target, training_rts


def ease_of(rt_ms: NDArray[np.float64], rt_max_ms: float, scale: Literal["linear", "rank"]) -> NDArray[np.float64]:
    """From 1 for the quickest to 0 for the slowest. A missing RT is NaN, and stays so."""
    if scale == "rank":
        from scipy.stats import rankdata  # half a second that other sweeps need not wait

        return 1 - (rankdata(rt_ms, nan_policy="omit") - 0.5) / np.isfinite(rt_ms).sum()
    return np.clip((rt_max_ms - rt_ms) / rt_max_ms, 0, 1)


def rt_ceiling_ms(dataset: PsychDataset) -> float | None:
    """The 99th percentile of training trials' RTs. For text it is that of the training lines' RTs per character."""
    if dataset_target(dataset) == "classes":
        return dataset.manifest.rt_ceiling_ms
    rts_ms: Sequence[float] = list(filter(None, training_rts(dataset.stimuli, "text")))
    return round(float(np.percentile(rts_ms, 99)), 1) if rts_ms else None


def ease_in(arm: Arm, real: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """The controls keep which images have an RT, since that matters too."""
    ease, known = real.copy(), np.isfinite(real)
    if arm.rts == "shuffled":
        ease[known] = np.random.default_rng(seed).permutation(real[known])
    elif arm.rts == "constant":
        ease[known] = real[known].mean()
    return ease
