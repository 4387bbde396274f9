"""Learning new classes from a few images each, as in Muttenthaler et al. (2023)."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from training.engine.evaluations.base import Description
from training.engine.evaluations.bench import Bench, Floats, Subject
from training.engine.evaluations.labelled import Counts, OnClasses, fit_probe, is_right, quiet_probes
from training.engine.scores import Measurement, mean_score

# Of equally good values, the first is taken.
C_VALUES = [10.0**power for power in sorted(range(-4, 7), key=abs)]
MAX_FOLDS = 5


class FewShot(OnClasses):
    title = "Few-shot accuracy"
    metrics = ("few_shot",)

    kind: Literal["few-shot"] = "few-shot"
    shots: Counts = [1, 5, 10, 15]
    draws: int = Field(5, ge=1, le=100)
    c: float | None = Field(None, gt=0)

    @property
    def needed_in_each_class(self) -> int:
        return max(self.shots)

    def describe(self, bench: Bench) -> Description:
        c = f"C = {self.c:g}" if self.c else "C cross-validated on the first draw, or 1 for one shot"
        return Description(
            f"Logistic regression with {c}, on {self.on_what(bench)}. "
            f"The mean of {self.draws} draws of shots, which are the same for every model."
        )

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        from threadpoolctl import threadpool_limits

        labels = self.labels(bench.dataset.stimuli)
        pool, test = subject.features(bench.pictures(bench.train)), subject.features(bench.pictures(bench.test))
        known, truths = labels[bench.train], labels[bench.test]
        members = [np.flatnonzero(known == label) for label in np.unique(known)]

        def drawn(shots: int, draw: int) -> NDArray[np.int64]:
            rng = np.random.default_rng([bench.seed, shots, draw])
            return np.stack([rng.choice(of_class, shots, replace=False) for of_class in members])

        def rights(c: float, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
            return is_right(fit_probe(pool[rows.ravel()], known[rows.ravel()], c), test, truths)

        scores = []
        # Small fits are several times as quick on one core each.
        with quiet_probes(), threadpool_limits(1, "blas"), ThreadPoolExecutor(os.cpu_count()) as threads:
            for shots in self.shots:
                draws = [drawn(shots, draw) for draw in range(self.draws)]
                c = self.c or 1.0
                if not self.c and shots > 1:
                    c = C_VALUES[
                        np.argmax(list(threads.map(partial(_cross_validated, pool, known, draws[0]), C_VALUES)))
                    ]
                found = list(threads.map(partial(rights, c), draws))
                scores.append(mean_score(f"few_shot_{shots}", np.mean(found, axis=0)))
        return Measurement(scores)


def _cross_validated(pool: Floats, labels: NDArray[Any], drawn: NDArray[np.int64], c: float) -> int:
    """How many of the shots are got right from the others. `drawn` is classes × shots."""
    shots, count = drawn.shape[1], 0
    for fold in np.array_split(np.arange(shots), min(shots, MAX_FOLDS)):
        kept, held = np.delete(drawn, fold, axis=1).ravel(), drawn[:, fold].ravel()
        count += int(is_right(fit_probe(pool[kept], labels[kept], c), pool[held], labels[held]).sum())
    return count
