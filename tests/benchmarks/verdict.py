"""How often the report's verdict errs with random RTs, and how often it finds planted information.

Each case is a whole sweep of the engine on synthetic images, with new RTs and seeds.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from scipy.stats import ttest_rel

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.planted import verdict_with, write_blends

RANDOM_SWEEPS = 200
PLANTED_SWEEPS = 20


def is_clear_by_seed_alone(finding):
    scores = (finding.summary(arm, "top1").scores for arm in ("psi", "psi-shuffled"))
    return bool(ttest_rel(*scores).pvalue < 0.05)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    images = write_blends(folder / "blends")
    useless = [verdict_with(images, folder, "psi", None, seed) for seed in range(RANDOM_SWEEPS)]
    figures = {
        "false_verdicts": statistics.fmean(not found.verdict.startswith("Too little") for found in useless),
        "false_by_seed_alone": statistics.fmean(map(is_clear_by_seed_alone, useless)),
    }
    for arm, slow in (("psi", "right"), ("psi-weighted", "wrong")):
        verdicts = [verdict_with(images, folder, arm, slow, seed).verdict for seed in range(PLANTED_SWEEPS)]
        figures[f"{arm}_helped"] = statistics.fmean("helped" in words for words in verdicts)
print(json.dumps(figures))
