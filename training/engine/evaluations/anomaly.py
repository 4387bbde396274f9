"""Telling one normal class from all others by the distance to its images, as in Muttenthaler et al. (2023)."""

from typing import Literal

import numpy as np

from training.engine.evaluations.base import Description
from training.engine.evaluations.bench import Bench, Subject, unit
from training.engine.evaluations.labelled import Counts, OnClasses
from training.engine.scores import Measurement, mean_score

ROWS_AT_ONCE = 2048


class Anomaly(OnClasses):
    title = "Anomaly detection"
    metrics = ("anomaly_auroc",)

    kind: Literal["anomaly"] = "anomaly"
    k: Counts = [2, 5, 10, 20]

    @property
    def needed_in_each_class(self) -> int:
        return max(self.k)

    def describe(self, bench: Bench) -> Description:
        return Description(
            "Each class in turn is normal, and an image's score is its mean cosine to the k nearest normal training "
            f"images. The area under the ROC curve, averaged over classes, on {self.on_what(bench)}."
        )

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        from scipy.stats import rankdata

        labels = self.labels(bench.dataset.stimuli)
        pool, test = (unit(subject.features(bench.pictures(part))) for part in (bench.train, bench.test))
        known, truths, ks = labels[bench.train], labels[bench.test], np.array(self.k)
        areas = []
        for label in np.unique(truths):
            normal = pool[known == label]
            nearest = np.concatenate(
                [
                    -np.sort(-test[at : at + ROWS_AT_ONCE] @ normal.T)[:, : ks.max()]
                    for at in range(0, len(test), ROWS_AT_ONCE)
                ]
            )
            ranks = rankdata(nearest.cumsum(axis=1)[:, ks - 1], axis=0)[truths == label]
            # Mann and Whitney's U, for every k at once.
            areas.append((ranks.mean(axis=0, dtype=float) - (len(ranks) + 1) / 2) / (len(test) - len(ranks)))
        by_k = zip(self.k, np.transpose(areas), strict=True)
        return Measurement([mean_score(f"anomaly_auroc_{k}", of_classes) for k, of_classes in by_k])
