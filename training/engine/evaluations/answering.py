"""How a model answers each task. It gives every possible answer some evidence, and takes the one with most."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.records import first_option
from training.engine.evaluations.bench import Bench, Floats, Subject, unit
from training.engine.evaluations.labelled import classifier_of
from training.engine.evaluations.questions import Questions
from training.engine.evaluations.triplets import pair_similarities

TRIALS_FOR_A_CRITERION = 2000


class Answers(NamedTuple):
    given: NDArray[Any]
    """As the dataset writes people's."""
    confidence: Floats
    """The lead of that answer's evidence over the next."""


def answer(subject: Subject, bench: Bench, asked: Questions, training: Questions) -> Answers:
    manifest, (pictures, places) = bench.dataset.manifest, asked.pictures
    if manifest.task == "naming":
        classifier = classifier_of(subject, bench, np.array([stimulus.label for stimulus in bench.dataset.stimuli]))
        evidence = classifier.logits(subject.features(pictures))[places[:, 0]]
        for offered in set(asked.trials.get("offered", ())) - {""}:
            others = [f"|{name}|" not in f"|{offered}|" for name in classifier.classes]
            evidence[np.ix_(asked.trials["offered"] == offered, others)] = -np.inf
        return _most_evident(evidence, classifier.classes)
    if manifest.task in ("2afc", "matching"):
        return _by_likeness(subject, asked, training)
    anchored = manifest.task == "anchored-triplet"
    evidence = pair_similarities(subject.similarity_features(pictures), subject.similarity, places, anchored)
    return _most_evident(evidence, ["", "2", "1"] if anchored else ["1", "2", "3"])


def _most_evident(evidence: Floats, answers: list[str]) -> Answers:
    second, first = np.sort(evidence)[:, -2:].T
    return Answers(np.array(answers, object)[evidence.argmax(axis=1)], first - second)


def _likeness(subject: Subject, questions: Questions) -> Floats:
    """trials × candidates: the mean cosine to the references. The left of a pair is the right one's reference."""
    pictures, places = questions.pictures
    references = first_option(questions.dataset.manifest.image_columns) or 1
    directions = unit(subject.features(pictures))
    return np.array([directions[shown[references:]] @ directions[shown[:references]].mean(axis=0) for shown in places])


def _by_likeness(subject: Subject, asked: Questions, training: Questions) -> Answers:
    """The answers "different" and "none" have the evidence of a criterion, which is set on training trials."""
    is_pair, sign = asked.dataset.manifest.task == "2afc", 1 if _seeks_a_match(asked) else -1
    evidence = sign * _likeness(subject, asked)
    answers = ["same"] if is_pair else [str(place + 1) for place in range(evidence.shape[1])]
    refusal = "different" if is_pair else "none"
    if not (is_pair or refusal in asked.trials["expected"] or refusal in training.trials["expected"]):
        return _most_evident(evidence, answers)
    training = training.where(np.random.default_rng(0).permutation(len(training))[:TRIALS_FOR_A_CRITERION])
    taught, expected = sign * _likeness(subject, training), training.trials["expected"]
    best = np.array(answers, object)[taught.argmax(axis=1)]
    criterion = best_criterion(taught.max(axis=1), best == expected, expected == refusal)
    return _most_evident(np.column_stack([evidence, np.full(len(evidence), criterion)]), [*answers, refusal])


def _seeks_a_match(questions: Questions) -> bool:
    """Or else the odd candidate, as the labels of the right answers show."""
    stimuli, references = questions.dataset.stimuli, first_option(questions.dataset.manifest.image_columns)
    return all(
        stimuli[shown[0]].label == stimuli[shown[references + int(expected) - 1]].label
        for shown, expected in zip(questions.trials["images"], questions.trials["expected"], strict=True)
        if expected.isdecimal()
    )


def best_criterion(strongest: Floats, right_above: NDArray[np.bool_], right_below: NDArray[np.bool_]) -> float:
    """The one that gets most trials right, where those whose strongest evidence lies below it are refused."""
    values, places = np.unique(strongest, return_inverse=True)
    gains = np.concatenate([[0], np.bincount(places, right_below.astype(int) - right_above).cumsum()])
    edges = np.concatenate([[values[0] - 1e-3], values, [values[-1] + 1e-3]])
    return float(edges[gains.argmax() : gains.argmax() + 2].mean())
