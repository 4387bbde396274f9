"""How well RT labels from a few real observers predict other observers."""

import csv
import random
import statistics
from collections import defaultdict

from scipy.stats import spearmanr

from experiments.datasets.batches import Batch
from experiments.datasets.labels import Tally
from experiments.datasets.records import Stimulus, Trial, TrialTable


def label_correlations(data, observers, draws):
    """For the model and the plain mean: Spearman's correlation with the mean RT of five other people.

    Each image gets its own few observers from the first five, as it would in a crowd study.
    """
    rts = defaultdict(dict)
    with (data / "geirhos-rt" / "trials.csv").open() as file:
        for row in csv.DictReader(file):
            if row["experiment"] == "cue-conflict-shape" and row["rt"]:
                rts[row["image"]][row["subj"]] = 1000 * float(row["rt"])
    people = sorted({person for of_image in rts.values() for person in of_image})
    found = {"model": [], "mean": []}
    for draw in range(draws):
        rng = random.Random(draw)
        rng.shuffle(people)
        tally = Tally([Stimulus(image, "", split="train") for image in rts], TrialTable("naming", ["image"]))
        trials = [
            Trial(person, 1, [at], [at], "", None, None, of_image.get(person))
            for at, of_image in enumerate(rts.values())
            for person in rng.sample(people[:5], observers)
        ]
        tally.add(Batch(trials))
        others = [statistics.fmean(of_image[p] for p in people[5:] if p in of_image) for of_image in rts.values()]
        for method, correlations in found.items():
            labels = [stimulus.rt_ms or float("nan") for stimulus in tally.labels(method).stimuli]
            correlations.append(spearmanr(labels, others, nan_policy="omit").statistic)
    return statistics.fmean(found["model"]), statistics.fmean(found["mean"])
