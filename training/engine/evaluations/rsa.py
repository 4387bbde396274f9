"""Representational similarity analysis (Kriegeskorte et al. 2008), with the noise ceiling of Nili et al. (2014)."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from experiments.datasets.errors import InputError
from experiments.datasets.matrices import how_matched, names_stimuli, read_matrix
from experiments.datasets.records import Stimulus
from experiments.datasets.sections import ExistingPath
from training.engine.evaluations.base import Description, Evaluation, Reference
from training.engine.evaluations.bench import Bench, Floats, Subject, unit
from training.engine.scores import Measurement, Score, mean_score

MIN_STIMULI, MAX_STIMULI = 4, 5000


class Rsa(Evaluation):
    title = "Representational similarity"
    metrics = ("rsa_spearman", "rsa_pearson")

    kind: Literal["rsa"] = "rsa"
    rdm: ExistingPath
    key: str | None = None
    holds: Literal["dissimilarities", "similarities"] = "dissimilarities"
    distance: Literal["correlation", "cosine"] = "correlation"

    def check(self, stimuli: Sequence[Stimulus], task: str, *, has_models: bool) -> None:
        super().check(stimuli, task, has_models=has_models)
        if not MIN_STIMULI <= len(stimuli) <= MAX_STIMULI:
            raise self.refusal(f"it takes {MIN_STIMULI} to {MAX_STIMULI:,} images, and has {len(stimuli):,}")
        self.dissimilarities(stimuli)

    def _read(self, stimuli: Sequence[Stimulus]) -> tuple[Floats, list[str]]:
        values, names, header = read_matrix(self.rdm, self.key)
        if values.shape == (len(stimuli) - 1,) * 2:  # a triangle with a blank diagonal has a blank row and column
            above = ~np.tri(len(values), dtype=bool)
            for blank, padding in ((above, ((1, 0), (0, 1))), (above.T, ((0, 1), (1, 0)))):
                if np.isnan(values[blank]).all():
                    return np.pad(values, padding, constant_values=np.nan), names
        return values, names or (list(header) if names_stimuli(header, stimuli) else [])

    def dissimilarities(self, stimuli: Sequence[Stimulus]) -> Floats:
        """subjects × pairs, with the pairs as in an upper triangle. Sessions are averaged."""
        values, names = self._read(stimuli)
        squares = self._as_squares(values, len(stimuli))
        rows = self.rows_in(self.rdm, squares.shape[-1], names, stimuli)
        first, second = (rows[end] for end in np.triu_indices(len(rows), 1))
        upper, lower = squares[..., first, second], squares[..., second, first]
        if not np.nan_to_num(np.triu(squares, 1)).any() or not np.nan_to_num(np.tril(squares, -1)).any():
            upper = lower = np.where(np.isnan(upper) & np.isnan(lower), np.nan, np.nansum([upper, lower], axis=0))
        if not (np.isfinite(upper).all() and np.isfinite(lower).all()):
            raise InputError(f"{self.rdm}: some pairs of stimuli have no value")
        if not np.allclose(upper, lower, atol=1e-3 * upper.std()):
            raise InputError(f"{self.rdm}: is not symmetric; fill one triangle, or both alike")
        if not np.ptp(upper, axis=-1).all():
            raise InputError(f"{self.rdm}: a matrix has the same value for every pair")
        sign = 1 if self.holds == "dissimilarities" else -1
        diagonal = np.nan_to_num(squares[..., rows, rows])
        if diagonal.any() and sign * (diagonal.mean() - upper.mean()) > 0:
            other = "similarities" if sign == 1 else "dissimilarities"
            raise InputError(f'{self.rdm}: by its diagonal it holds {other}; if so, set holds = "{other}"')
        return sign * upper.mean(axis=1)

    def _as_squares(self, values: Floats, stimuli: int) -> Floats:
        """subjects × sessions × stimuli × stimuli."""
        from scipy.spatial.distance import squareform

        if values.ndim in (3, 4) and values.shape[0] == values.shape[1] == stimuli != values.shape[-1]:
            values = np.moveaxis(values, (0, 1), (-2, -1))  # as MATLAB stacks them
        elif values.ndim == 2 and values.shape[0] == math.comb(stimuli, 2) != values.shape[1]:
            values = values.T
        if values.ndim in (1, 2, 3) and values.shape[-1] == math.comb(stimuli, 2):
            values = np.apply_along_axis(squareform, -1, values)
        if not 2 <= values.ndim <= 4 or values.shape[-1] != values.shape[-2]:
            raise InputError(
                f"{self.rdm}: its shape is {values.shape}, where {stimuli} images need {stimuli} × {stimuli}, "
                "perhaps for each subject and session"
            )
        return values.reshape(len(values) if values.ndim > 2 else 1, -1, *values.shape[-2:])

    def describe(self, bench: Bench) -> Description:
        observed = self.dissimilarities(bench.dataset.stimuli)
        values, names = self._read(bench.dataset.stimuli)
        is_vector = observed.shape[1] in values.shape
        named = self.rdm.name + f" ({self.key})" * bool(self.key)
        method = (
            f"The model's {self.distance} distances against those of {named}, "
            f"over {observed.shape[1]:,} pairs of {bench.everything.size:,} images. {how_matched(names, self.order)}"
            + " Pairs are taken to run along the rows of the upper triangle, as in scipy's squareform." * is_vector
            + bench.overlap
        )
        if len(observed) == 1:
            return Description(f"{method} One matrix gives no noise ceiling.")
        return Description(f"{method} The mean over {len(observed)} subjects.", noise_ceilings(observed))

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        observed = self.dissimilarities(bench.dataset.stimuli)
        features = subject.similarity_features(bench.everything).astype(np.float64)
        directions = unit(features - features.mean(axis=1, keepdims=True) * (self.distance == "correlation"))
        ends = np.triu_indices(len(features), 1)
        modelled = 1 - (directions @ directions.T)[ends]

        scores = []
        for metric, scaled in (("rsa_spearman", _ranked), ("rsa_pearson", _standardised)):
            ours, theirs = scaled(modelled), scaled(observed)
            products = ours * theirs.mean(axis=0)
            value = products.mean()
            # Pairs are not independent, but images are. An image pulls on the correlation through all of its pairs.
            pulls = products - value * (ours**2 + (theirs**2).mean(axis=0)) / 2
            of_images = sum(np.bincount(end, pulls, len(features)) for end in ends) / (len(features) - 1)
            scores.append(mean_score(metric, value + 2 * (of_images - np.mean(of_images))))
            if len(observed) > 1:
                scores.append(Score(metric, "mean-matrix", float((ours * scaled(observed.mean(axis=0))).mean())))
        return Measurement(scores)


def _standardised(values: Floats) -> Floats:
    return unit(values - values.mean(axis=-1, keepdims=True)) * math.sqrt(values.shape[-1])


def _ranked(values: Floats) -> Floats:
    from scipy.stats import rankdata

    return _standardised(rankdata(values, axis=-1).astype(np.float64))


def noise_ceilings(observed: Floats) -> list[Reference]:
    """How well the others' mean predicts a subject's matrix, and how well everybody's does.

    Papers take the mean of the values or of their ranks. Only the latter is a strict bound for Spearman's ρ.
    """
    ranks, found = _ranked(observed), []
    for how, pooled in (("", observed), (", from ranks", ranks)):
        for end, predictions in (("lower", pooled.sum(axis=0) - pooled), ("upper", pooled.sum(axis=0))):
            found.append(
                Reference("rsa_spearman", "", f"{end} ceiling{how}", float((ranks * _ranked(predictions)).mean()))
            )
    return found
