"""The lab observers of Geirhos et al. (2019), as the quality rules would see them."""

import csv
from collections import defaultdict

from experiments.studies.quality.base import Answered, Performance
from experiments.studies.tasks import parse_design


def naming_flags(data):
    """Each observer's flags, by experiment and observer. The data has no catch trials or browser evidence."""
    observers = defaultdict(list)
    with (data / "geirhos-rt" / "trials.csv").open() as file:
        for row in csv.DictReader(file):
            expected, response = row["category"], "" if row["object_response"] == "na" else row["object_response"]
            if row["experiment"] == "cue-conflict-texture":  # told to name the texture, as in bird2-clock3.jpg
                expected = row["image"].partition("-")[2].partition(".")[0].rstrip("0123456789")
            rt_ms = 1000 * float(row["rt"]) if response else None
            answered = Answered("scored", expected, response, 16, float(response == expected), rt_ms)
            observers[row["experiment"], row["subj"]].append(answered)
    quality = parse_design({"task": "naming"}).quality
    return {observer: quality.flags(Performance(trials)) for observer, trials in observers.items()}
