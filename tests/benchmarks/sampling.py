"""How many answers adaptive sampling saves. It reads FECHNER_TEST_DATA, and downloads a small ViT.

Triplets are answered by simulated observers, which are no evidence about people. RT labels are replayed on real trials.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
import csv
import json
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import spearmanr

sys.path.insert(0, str(Path(__file__).parents[2]))
from experiments.datasets.rt_model import plain_means, shrunk_effects
from experiments.datasets.timed_trials import TimedTrials
from experiments.studies.adaptive.embedding import leading_components, pairs_of
from experiments.studies.adaptive.holdout import is_held_out
from experiments.studies.adaptive.rt_labels import Doubts, Offers
from experiments.studies.adaptive.triplets import TripletSampler, random_triplets
from experiments.studies.tasks import parse_design
from tests.support.fitted_observers import alien_eggs, materials
from training.engine.features import features_of_images

USUAL = parse_design({"task": "anchored-triplet"})
SEEDS = range(100, 124)
PER_ITEM = np.arange(5, 101, 5)
ARMS = {"random": (False, False), "adaptive": (True, False), "features": (False, True), "both": (True, True)}
RT_DRAWS, RT_POOL, RT_BASELINE = 12, 7, 5


def learning_curve(observers, features, is_adaptive, seed):
    """The expected share of answers to 50,000 random triplets that the embedding matches, after each batch.

    Random sampling learns from all its answers. Adaptive sampling pays for its random share, and cannot learn from it.
    """
    rng, count = np.random.default_rng([seed, 1]), len(observers.points)
    test = random_triplets(count, 50_000, np.random.default_rng(0))
    left, pairs = observers.left_chance(test), pairs_of(test, True)
    sampler = TripletSampler(features, True, USUAL.random_share, seed)
    triplets, answers, curve = np.empty((0, 3), int), np.empty(0, int), []
    for _ in PER_ITEM:
        asked = random_triplets(count, PER_ITEM[0] * count, rng)
        if is_adaptive:
            asked = asked[~is_held_out(asked, USUAL.random_share, seed)]
            asked = sampler.choose(len(asked)) if len(triplets) or features.size else asked
        triplets = np.vstack([triplets, asked])
        answers = np.append(answers, rng.random(len(asked)) > observers.left_chance(asked))
        sampler.learn(triplets, answers)
        curve.append(np.where(sampler.embedding.chances(pairs).argmax(axis=1), 1 - left, left).mean())
    return curve


def needed(amounts, curve, target):
    """Where the curve comes to stay at the target. None if it never does."""
    below = np.flatnonzero(curve < target)
    if not len(below) or below[-1] == len(curve) - 1:
        return None if len(below) else float(amounts[0])
    span = slice(below[-1], below[-1] + 2)
    return float(np.interp(target, curve[span], amounts[span]))


def triplet_figures(observers):
    components = leading_components(features_of_images(USUAL.start_from, observers.images).astype(float))
    jobs = [
        (components[:, : components.shape[1] * has], adapts, seed)
        for (adapts, has), seed in product(ARMS.values(), SEEDS)
    ]
    curves = np.reshape(
        Parallel(2)(delayed(learning_curve)(observers, *job) for job in jobs), (len(ARMS), len(SEEDS), -1)
    )
    figures = {"dimensions": observers.points.shape[1], "fit_to_real_answers": round(observers.real_accuracy, 3)}
    for arm, of_arm in zip(ARMS, curves, strict=True):
        # The worse of mean and median, so that one unlucky fit of the baseline is no gain.
        needs = [needed(PER_ITEM, average(of_arm, 0), average(curves[0], 0)[-1]) for average in (np.mean, np.median)]
        figures[arm] = {
            "answers_vs_random": None if None in needs else round(max(needs) / PER_ITEM[-1], 3),
            "accuracy_at_25_50_100": of_arm.mean(0)[[4, 9, 19]].round(4).tolist(),
        }
    print(json.dumps(figures), flush=True)
    return figures


def replay(rts, seed):
    """Spearman's correlation with the mean RT of three other people, at each half judgment for an image.

    `rts` is images × people, with NaN for a miss. Each image hears its seven people in an order of its own.
    """
    rng, count = np.random.default_rng(seed), len(rts)
    people = rng.permutation(rts.shape[1])
    has_truth = ~np.isnan(rts[:, people[RT_POOL:]]).all(axis=1)
    truth = np.nanmean(rts[has_truth][:, people[RT_POOL:]], axis=1)
    queues = rng.permuted(np.tile(people[:RT_POOL], (count, 1)), axis=1)

    def timed(heard):
        images, places = np.nonzero(np.arange(RT_POOL) < heard[:, None])
        who = queues[images, places].astype(np.int32)
        ones = np.ones(len(who), np.int32)
        return TimedTrials(images.astype(np.int32), ones, who, ones - 1, rts[images, who]).where(rts[images, who] > 0)

    def agreement(fit, heard):
        labels = fit(timed(heard), count).rt_ms[has_truth]
        return spearmanr(np.nan_to_num(labels, nan=np.nanmean(labels)), truth).statistic

    even, chosen, found = np.ones(count, int), np.ones(count, int), []
    for _ in range(2 * RT_POOL - 2):
        even[np.lexsort((rng.random(count), even))[: count // 2]] += 1
        left = [[image] for image in range(count) for _ in range(RT_POOL - chosen[image])]
        offers = Offers(Doubts(timed(chosen), count), left)
        np.add.at(chosen, [left[offers.take()][0] for _ in range(count // 2)], 1)
        found.append([agreement(plain_means, even), agreement(shrunk_effects, even), agreement(shrunk_effects, chosen)])
    return found


def rt_figures(data):
    rts = defaultdict(lambda: defaultdict(dict))
    with (data / "geirhos-rt/trials.csv").open() as file:
        for row in csv.DictReader(file):
            rts[row["experiment"]][row["image"]][row["subj"]] = 1000 * float(row["rt"] or "nan")
    figures, amounts = {}, np.arange(3, 2 * RT_POOL + 1) / 2
    for experiment, of_images in rts.items():
        table = np.array([[rt for _, rt in sorted(of_image.items())] for of_image in of_images.values()])
        draws = range(RT_DRAWS * (5 if len(table) < 500 else 1))
        means, model, adaptive = np.mean(Parallel(2)(delayed(replay)(table, seed) for seed in draws), axis=0).T
        target = means[amounts == RT_BASELINE][0]
        shares = [
            (need := needed(amounts, curve, target)) and round(need / RT_BASELINE, 2) for curve in (model, adaptive)
        ]
        figures[experiment] = {"plain_means": round(target, 3), "model_even": shares[0], "model_adaptive": shares[1]}
    return figures


def main():
    data = Path(os.environ["FECHNER_TEST_DATA"])
    with tempfile.TemporaryDirectory() as folder:
        by_size = {
            "30_items": triplet_figures(alien_eggs(data, folder)),
            "100_items": triplet_figures(materials(data, folder)),
        }
    with_defaults = [figures["both"]["answers_vs_random"] for figures in by_size.values()]
    worst = None if None in with_defaults else max(with_defaults)
    print(
        json.dumps({"answers_vs_random": worst, "simulated": True, **by_size, "rt_judgments_vs_even": rt_figures(data)})
    )


if __name__ == "__main__":
    main()
