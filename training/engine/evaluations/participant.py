"""The model as one more participant: it answers a study's own test trials."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.records import TRIPLET_TASKS, Stimulus, first_option
from experiments.datasets.triplets import mean_slowness
from training.engine.evaluations import consistency
from training.engine.evaluations.answering import answer
from training.engine.evaluations.base import Description, Evaluation, Reference
from training.engine.evaluations.bench import Bench, Floats, Subject
from training.engine.evaluations.labelled import PROBE
from training.engine.evaluations.questions import Questions
from training.engine.evaluations.triplets import describe_triplets
from training.engine.scores import Measurement, Score, mean_score
from training.engine.targets import require_classes

MIN_TIMED_QUESTIONS = 10
CRITERION = "The model compares features by cosine, with a criterion for 'different' or 'none' set on training trials."
HOW = {"naming": PROBE, "2afc": CRITERION, "matching": CRITERION}


class Participant(Evaluation):
    title = "The model as a participant"
    metrics = ("top1", "triplet_accuracy", "error_consistency", "confidence_rt")
    alters_pictures = True

    kind: Literal["participant"] = "participant"

    def check(self, stimuli: Sequence[Stimulus], task: str, *, has_models: bool) -> None:
        super().check(stimuli, task, has_models=has_models)
        if task not in (*HOW, *TRIPLET_TASKS):
            raise self.refusal("it needs a dataset of naming, 2afc, matching or triplet trials")
        if task in ("naming", "matching"):
            require_classes(self.heading, stimuli)

    def _questions(self, bench: Bench) -> tuple[Questions, Questions]:
        """Those that it is tested on, and those that it may learn from."""
        everything = Questions(bench.dataset, trials := bench.trials)
        if "offered" in trials and not everything.are_redrawn and trials["perturbation"].astype(bool).any():
            raise self.refusal("its dataset does not record at what size the study perturbed its pictures")
        if bench.dataset.manifest.task in TRIPLET_TASKS:
            answered = everything.where(trials["response"].astype(bool))
            tested = answered if bench.all_triplets_are_new else answered.where(bench.triplets.is_test_answer)
            return tested, tested
        scored = trials["expected"].astype(bool) & np.isfinite(trials["correct"])
        is_new = np.array([stimulus.file not in bench.seen for stimulus in bench.dataset.stimuli])
        is_test = (trials["split"] == "test") & is_new[trials["images"]].all(axis=1)
        return everything.where(scored & is_test), everything.where(scored & np.isin(trials["split"], ["train", "val"]))

    def describe(self, bench: Bench) -> Description:
        (asked, training), task = self._questions(bench), bench.dataset.manifest.task
        if not len(asked):
            raise self.refusal("no scored trial shows only test images")
        if task in ("2afc", "matching") and not len(training):
            raise self.refusal("no scored trial shows only training images, on which the model sets its criterion")
        pictures = "as people saw them, but without a mask or time limit" if asked.are_redrawn else "as they are stored"
        method = f"{len(asked):,} test trials, with the pictures {pictures}. {HOW.get(task, '')}".strip()
        if task in TRIPLET_TASKS:
            ceiling = describe_triplets(bench.dataset, bench.triplets).references
            return Description(f"{method} Triplets have no right answer, and so no error consistency.", ceiling)
        trials = asked.trials
        references = [
            Reference(*score[:2], "people", score.value) for score in _accuracy("top1", trials["correct"], asked)
        ]
        among_people = consistency.between_people(
            trials["participant"], asked.levels[1], asked.numbers, trials["correct"]
        )
        if np.isfinite(among_people):
            references.append(Reference("error_consistency", "", "people", among_people))
        else:
            method += " Too few trials were put to the same people to give their own error consistency."
        references.append(Reference("top1", "", "chance", _chance(asked)))
        return Description(method, references)

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        asked, training = self._questions(bench)
        trials, (given, confidence) = asked.trials, answer(subject, bench, asked, training)
        if bench.dataset.manifest.task in TRIPLET_TASKS:
            scores = _accuracy("triplet_accuracy", (given == trials["response"]) & (confidence > 0), asked)
        else:
            right = given == trials["expected"]
            scores = _accuracy("top1", right, asked)
            who, levels = trials["participant"], asked.levels[1]
            scores += filter(None, [consistency.with_model(who, levels, asked.numbers, trials["correct"], right)])
        return Measurement([*scores, *_confidence_and_rt(confidence, asked)])


def _chance(asked: Questions) -> float:
    manifest, trials = asked.dataset.manifest, asked.trials
    if manifest.task == "naming":
        return 1 / (trials["offered"][0].count("|") + 1 if "offered" in trials else manifest.classes)
    candidates = len(manifest.image_columns) - first_option(manifest.image_columns)
    return 1 / (candidates + ("none" in trials["expected"] or "none" in trials["response"]))


def _accuracy(metric: str, right: NDArray[Any], asked: Questions) -> list[Score]:
    (names, levels), accuracy = asked.levels, right.mean()
    # Trials of one question are not independent, so each question is one part.
    counts = np.bincount(asked.numbers)
    parts = accuracy + np.bincount(asked.numbers, right - accuracy) / counts.mean()
    by_level = [Score(metric, name, float(right[levels == at].mean())) for at, name in enumerate(names)]
    return [mean_score(metric, parts), *by_level * (names != ["unperturbed"])]


def _confidence_and_rt(confidence: Floats, asked: Questions) -> list[Score]:
    from scipy.stats import spearmanr

    slowness = mean_slowness(asked.trials["participant"], asked.trials["rt_ms"], asked.numbers)
    of_questions, timed = np.bincount(asked.numbers, confidence) / np.bincount(asked.numbers), np.isfinite(slowness)
    if timed.sum() < MIN_TIMED_QUESTIONS or not (np.ptp(slowness[timed]) and np.ptp(of_questions[timed])):
        return []
    return [Score("confidence_rt", "", float(spearmanr(of_questions[timed], slowness[timed]).statistic))]
