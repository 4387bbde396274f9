"""Predicting recordings from features by cross-validated PLS, after Schrimpf et al. (2018). It is no Brain-Score."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from experiments.datasets.errors import InputError
from experiments.datasets.matrices import how_matched, read_matrix
from experiments.datasets.records import Stimulus
from experiments.datasets.sections import ExistingPath
from training.engine.evaluations.base import Description, Evaluation, Reference
from training.engine.evaluations.bench import Bench, Floats, Subject, unit
from training.engine.scores import Measurement, mean_score

METRIC = "neural_predictivity"
HELD_OUT_SHARE = 0.1
MIN_STIMULI = 40
HALVINGS = 10


class Neural(Evaluation):
    title = "Neural predictivity"
    metrics = (METRIC,)

    kind: Literal["neural"] = "neural"
    recordings: ExistingPath
    key: str | None = None
    components: int = Field(25, ge=1, le=1000)
    splits: int = Field(10, ge=1, le=100)

    def check(self, stimuli: Sequence[Stimulus], task: str, *, has_models: bool) -> None:
        super().check(stimuli, task, has_models=has_models)
        if len(stimuli) < MIN_STIMULI:
            raise self.refusal(f"it needs at least {MIN_STIMULI} images, and has {len(stimuli)}")
        self._responses(stimuli)

    def _responses(self, stimuli: Sequence[Stimulus]) -> Floats:
        """repetitions × stimuli × sites, without sites that never vary. NaN where a repetition is missing."""
        values, names, _ = read_matrix(self.recordings, self.key)
        if values.ndim not in (2, 3) or (values.shape[-2] != len(stimuli) and len(stimuli) in values.shape):
            raise InputError(
                f"{self.recordings}: its shape is {values.shape}, where it should be images × sites, "
                "or repetitions × images × sites"
            )
        values = values.reshape(-1, *values.shape[-2:])
        values = values[:, self.rows_in(self.recordings, values.shape[1], names, stimuli)]
        for image, site in np.argwhere(np.isnan(values).all(axis=0) | np.isinf(values).any(axis=0))[:1]:
            raise InputError(f"{self.recordings}: site {site + 1} has no finite value for {stimuli[image].image!r}")
        if not (varies := np.ptp(np.nanmean(values, axis=0), axis=0) > 0).any():
            raise InputError(f"{self.recordings}: no site's response differs between images")
        return values[..., varies]

    def describe(self, bench: Bench) -> Description:
        responses = self._responses(bench.dataset.stimuli)
        (repetitions, images, sites), stored = responses.shape, read_matrix(self.recordings, self.key)
        constant = stored.values.shape[-1] - sites
        method = (
            f"PLS regression with up to {self.components} components, from pooled features to {sites:,} sites of "
            f"{self.recordings.name}. The median site's Pearson r on a held-out tenth of {images:,} images, averaged "
            f"over {self.splits} splits. This is not a Brain-Score. {how_matched(stored.names, self.order)}"
            + f" {constant:,} sites that never vary are left out." * bool(constant)
            + bench.overlap
        )
        if repetitions == 1 or not np.isfinite(found := reliability(responses, bench.seed)):
            return Description(f"{method} Without repetitions there is no ceiling.")
        # Noise lowers a correlation with the true response by the root of the reliability.
        references = [("reliability", found), ("ceiling", max(found, 0) ** 0.5)]
        return Description(method, [Reference(METRIC, "", name, value) for name, value in references])

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        from sklearn.cross_decomposition import PLSRegression

        responses = np.nanmean(self._responses(bench.dataset.stimuli), axis=0)
        features, medians = subject.features(bench.everything).astype(np.float64), []
        for train, test in self.folds(bench):
            regression = PLSRegression(min(self.components, len(train) - 1, features.shape[1]), scale=False)
            with warnings.catch_warnings(action="ignore"):  # of components that are not needed
                predicted = regression.fit(features[train], responses[train]).predict(features[test])
            medians.append(np.median(_correlations(predicted.reshape(len(test), -1), responses[test])))
        # Splits overlap, so they vary less than new samples would (Nadeau and Bengio 2003).
        widening = (1 + self.splits * HELD_OUT_SHARE / (1 - HELD_OUT_SHARE)) ** 0.5
        return Measurement([mean_score(METRIC, np.mean(medians) + widening * (np.array(medians) - np.mean(medians)))])

    def folds(self, bench: Bench) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Groups stay whole. Without groups, classes are balanced where the held-out part has room for all."""
        from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit

        stimuli = bench.dataset.stimuli
        labels = [stimulus.label for stimulus in stimuli]
        groups = [stimulus.group or stimulus.file or stimulus.image for stimulus in stimuli]
        options = {"n_splits": self.splits, "test_size": HELD_OUT_SHARE, "random_state": bench.seed}
        if 1 < len(set(groups)) < len(stimuli):
            return GroupShuffleSplit(**options).split(labels, groups=groups)
        counts = Counter(labels)
        can_balance = min(counts.values()) > 1 and len(counts) <= HELD_OUT_SHARE * len(labels)
        return (StratifiedShuffleSplit if can_balance else ShuffleSplit)(**options).split(labels, labels)


def _correlations(one: Floats, other: Floats) -> Floats:
    """For each site, over the images that both have. 0 where either does not vary."""
    both = np.isfinite(one) & np.isfinite(other)
    centred = [np.where(both, side - np.mean(side, axis=0, where=both), 0) for side in (one, other)]
    return (unit(centred[0].T) * unit(centred[1].T)).sum(axis=1)


def reliability(responses: Floats, seed: int) -> float:
    """The median site's split-half correlation over repetitions, with the Spearman-Brown correction."""
    rng, found = np.random.default_rng(seed), []
    with warnings.catch_warnings(action="ignore"):  # a half may lack an image
        for _ in range(HALVINGS):
            halves = np.array_split(rng.permutation(len(responses)), 2)
            half = np.median(_correlations(*(np.nanmean(responses[part], axis=0) for part in halves)))
            found.append(2 * half / (1 + half))
    return float(np.mean(found))
