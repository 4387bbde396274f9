"""How often a model calls the same pair similar as people did."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.folder import PsychDataset
from experiments.datasets.records import TRIPLET_TASKS, Stimulus
from experiments.datasets.triplets import Triplets
from training.engine.evaluations.base import Description, Evaluation, Reference
from training.engine.evaluations.bench import Bench, Floats, Similarity, Subject, unit
from training.engine.scores import Measurement, Score, mean_score

METRIC = "triplet_accuracy"
ROWS_AT_ONCE = 2048


class TripletAccuracy(Evaluation):
    title = "Triplets"
    metrics = (METRIC,)

    kind: Literal["triplets"] = "triplets"

    def check(self, stimuli: Sequence[Stimulus], task: str, *, has_models: bool) -> None:
        super().check(stimuli, task, has_models=has_models)
        if task not in TRIPLET_TASKS:
            raise self.refusal("it needs a dataset of triplet answers")

    def describe(self, bench: Bench) -> Description:
        triplets, whole = bench.triplets, bench.all_triplets_are_new
        if not (whole or len(triplets.rows("test"))):
            raise self.refusal("no triplet falls into the test split")
        found = describe_triplets(bench.dataset, triplets, whole=whole)
        return found._replace(method=found.method + bench.overlap * (not bench.is_trained_on))

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        triplets, whole = bench.triplets, bench.all_triplets_are_new
        return measure_triplets(
            subject.similarity_features(bench.everything), subject.similarity, triplets, whole=whole
        )


def describe_triplets(dataset: PsychDataset, triplets: Triplets, *, whole: bool = False) -> Description:
    votes = triplets.votes if whole else triplets.votes[triplets.rows("test")]
    which = f"all {len(votes):,} triplets" if whole else f"{len(votes):,} test triplets, split {triplets.how_split}"
    method = (
        f"The share of {votes.sum(dtype=float):,.0f} answers that the model matches, on {which}. Ties count as wrong."
    )
    references = [Reference(METRIC, "", "chance", triplets.chance)]
    if ceiling := dataset.manifest.statistics.noise_ceiling:
        references += [Reference(METRIC, "", f"{end} ceiling", getattr(ceiling, end)) for end in ("lower", "upper")]
        return Description(f"{method} The ceiling rests on {ceiling.triplets:,} repeated triplets.", references)
    return Description(f"{method} No triplet was answered twice, so the human ceiling is unknown.", references)


def pair_similarities(features: Floats, similarity: Similarity, images: NDArray[Any], anchored: bool) -> Floats:
    """triplets × 3: for each image, how similar the other two are."""
    features, found = unit(features) if similarity == "cosine" else features, np.empty(images.shape)
    for at in range(0, len(images), ROWS_AT_ONCE):
        first, second, third = features[images[at : at + ROWS_AT_ONCE].T]
        for odd, pair in enumerate(((second, third), (first, third), (first, second))):
            found[at : at + ROWS_AT_ONCE, odd] = np.einsum("ij,ij->i", *pair)
    if anchored:
        found[:, 0] = -np.inf
    return found


def matched_votes(similarities: Floats, votes: Floats) -> Floats:
    leading = similarities == similarities.max(axis=1, keepdims=True)
    return (votes * leading).sum(axis=1, dtype=float) * (leading.sum(axis=1) == 1)


def measure_triplets(
    features: Floats, similarity: Similarity, triplets: Triplets, *, whole: bool = False
) -> Measurement:
    def counts(rows: NDArray[Any] | slice) -> tuple[Floats, Floats]:
        similarities = pair_similarities(features, similarity, triplets.images[rows], triplets.anchored)
        return matched_votes(similarities, triplets.votes[rows]), triplets.votes[rows].sum(axis=1, dtype=float)

    matched, answers = counts(slice(None) if whole else triplets.rows("test"))
    accuracy = matched.sum() / answers.sum()
    # Each triplet's pull on that ratio. With one answer each, it is just 1 or 0.
    scores = [mean_score(METRIC, accuracy + (matched - accuracy * answers) / answers.mean())]
    for count in () if whole or triplets.new_images is None else (1, 2, 3):
        if len(rows := np.flatnonzero(triplets.new_images == count)):
            matched, answers = counts(rows)
            scores.append(Score(METRIC, f"new-images/{count}", float(matched.sum() / answers.sum())))
    return Measurement(scores)
