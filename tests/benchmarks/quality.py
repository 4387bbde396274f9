"""How well each task's preset tells careless from careful, and how far quotas overshoot.

The participants are simulated, so this tests the software and is no evidence about people. With
FECHNER_TEST_DATA set, it also lists what the naming preset flags among real lab observers.
"""

import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

import django

sys.path.insert(0, str(Path(__file__).parents[2]))
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

# ruff: noqa: E402
from experiments.studies.tasks import TASKS, parse_design
from fechner.operations.installation import open_installation
from tests.support.crowd import run_crowd, usable_judgments
from tests.support.real_observers import naming_flags
from tests.support.studies import imaginary_stimuli, make_study

PLACES = 500
STIMULI = 500
IMAGES_JUDGED = {"2afc": 2, "triplet": 3, "anchored-triplet": 3}
LEVELS = [{"kind": "blur", "levels": [0, 1, 3, 5]}, {"kind": "noise", "levels": [0.12, 0.26]}]


def measure(task):
    trials = parse_design({"task": task}).trials_per_participant
    quota = PLACES * trials * IMAGES_JUDGED.get(task, 1) // STIMULI
    design = {"task": task, "judgments_per_stimulus": quota, "perturbations": LEVELS}
    study = make_study(base=design, stimuli=imaginary_stimuli(25, STIMULI // 25), simulated=1, seed=1)
    crowd = run_crowd(study, dropout=0.3, careless=0.15, rng=random.Random(1))
    usable = usable_judgments(study)
    return {
        "careless_caught": f"{crowd.careless_caught}/{crowd.careless}",
        "careful_flagged": f"{crowd.careful_flagged}/{crowd.careful}",
        "failed_practice": crowd.failed_practice,
        "stimuli_below_quota": sum(usable["", image] < quota for image in range(STIMULI)),
        "overshoot": round(usable.total() / (quota * STIMULI) - 1, 4),
    }


def main():
    open_installation()
    summary = {"simulated": {task: measure(task) for task in TASKS}}
    if data := os.environ.get("FECHNER_TEST_DATA"):
        flags = naming_flags(Path(data))
        summary["real_sessions"] = len(flags)
        summary["real_flags"] = Counter(f"{who[0]}: {flag['reason']}" for who in flags for flag in flags[who])
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
