"""How well classes keep together, locally and as a whole (HumanGuideNet's supplement, sections 2 to 4)."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from training.engine.evaluations.base import Description, Reference
from training.engine.evaluations.bench import Bench, Floats, Subject, unit
from training.engine.evaluations.labelled import OnClasses
from training.engine.scores import Measurement, mean_score

ROWS_AT_ONCE = 512
DRAWN_CLASSES, DRAWN_OF_EACH = 10, 100


class Geometry(OnClasses):
    title = "Geometry"
    metrics = ("knn_purity", "label_cka")

    kind: Literal["geometry"] = "geometry"
    k: int = Field(10, ge=1, le=10_000)

    def describe(self, bench: Bench) -> Description:
        on_what = self.on_what(bench)
        if self.k >= len(bench.test):
            raise self.refusal(f"k is {self.k}, but there are only {len(bench.test)} test images")
        sizes = np.unique(self.labels(bench.dataset.stimuli)[bench.test], return_counts=True)[1]
        highest = float(np.average(np.minimum(sizes - 1, self.k), weights=sizes)) / self.k
        return Description(
            f"The share of an image's {self.k} nearest neighbours by cosine that have its label, and the linear CKA "
            f"of features and labels, on {on_what}.",
            [Reference("knn_purity", "", "highest possible", highest)] * (highest < 1),
            classes=self._drawn_classes(bench),
        )

    def _drawn_classes(self, bench: Bench) -> list[str]:
        classes = np.unique(self.labels(bench.dataset.stimuli)[bench.test])
        return sorted(np.random.default_rng(bench.seed).permutation(classes)[:DRAWN_CLASSES].tolist())

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        features, labels = subject.features(bench.pictures(bench.test)), self.labels(bench.dataset.stimuli)[bench.test]
        scores = [
            mean_score("knn_purity", purities(features, labels, self.k)),
            mean_score("label_cka", cka_parts(features, labels)),
        ]
        rng = np.random.default_rng(bench.seed)
        drawn = [rng.permutation(np.flatnonzero(labels == name))[:DRAWN_OF_EACH] for name in self._drawn_classes(bench)]
        numbers = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        return Measurement(scores, _maps(unit(features[np.concatenate(drawn)]), numbers, bench.seed))


def purities(features: Floats, labels: NDArray[Any], k: int) -> Floats:
    directions, numbers, found = unit(features), np.unique(labels, return_inverse=True)[1], []
    for start in range(0, len(features), ROWS_AT_ONCE):
        distances = -directions[start : start + ROWS_AT_ONCE] @ directions.T
        np.fill_diagonal(distances[:, start:], np.inf)
        neighbours = np.argpartition(distances, k - 1)[:, :k]
        found.append((numbers[neighbours] == numbers[start : start + ROWS_AT_ONCE, None]).mean(axis=1))
    return np.concatenate(found)


def cka_parts(features: Floats, labels: NDArray[Any]) -> Floats:
    """For each image, the CKA plus its pull on that. No matrix of images × classes is made."""
    _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    centred, shares = features - features.mean(axis=0, dtype=np.float64), counts / len(labels)
    sums = np.zeros((len(counts), centred.shape[1]))
    np.add.at(sums, numbers, centred)
    # Each image's share of |X'Y|², |X'X|² and |Y'Y|².
    joint = (centred * (sums - shares @ sums)[numbers]).sum(axis=1)
    if centred.shape[1] <= len(centred):
        of_features = (centred @ (centred.T @ centred) * centred).sum(axis=1)
    else:
        of_features = np.square(centred @ centred.T).sum(axis=1)
    squares, cubes = (shares**2).sum(), (shares**3).sum()
    of_labels = len(labels) * (shares - 2 * shares**2 + cubes - (shares - squares) ** 2)[numbers]
    cka = joint.sum() / (np.sqrt(of_features.sum() * of_labels.sum()) + 1e-12)
    joint, of_features, of_labels = (part / (part.mean() or 1) for part in (joint, of_features, of_labels))
    return cka * (1 + 2 * joint - of_features - of_labels)


def _maps(features: Floats, numbers: NDArray[np.int64], seed: int) -> dict[str, NDArray[Any]]:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if min(features.shape) < 4 or not np.ptp(features, axis=0).any():
        return {}
    methods = {
        "PCA": PCA(2, random_state=seed),
        "t-SNE": TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=seed),
    }
    return {name: np.column_stack([method.fit_transform(features), numbers]) for name, method in methods.items()}
