"""Anchored triplets: which of two pictures is more like the reference?"""

import math
import random
from collections.abc import Sequence
from typing import Literal

from experiments.studies.catalogue import Catalogue
from experiments.studies.tasks.triplet import Triplet
from experiments.studies.trials import Trial


class AnchoredTriplet(Triplet):
    title = "Which is more alike"
    typical_rt_ms = 2200
    fewest_catch_trials = 12  # a guesser gets half of them right
    default_wording = {
        "prompt": "Which is more like the top picture?",
        "instructions": "Look at the top picture. Then choose the picture below that is more like it.",
    }
    quality_preset = {
        "catch_trials": {"pass_mark": 0.8},
        "fast_guessing": {"limits": [{"under_ms": 500, "over_share": 0.25}]},
    }

    task: Literal["anchored-triplet"] = "anchored-triplet"  # type: ignore[assignment]

    @property
    def image_columns(self) -> Sequence[str]:
        return ("reference", "left", "right")

    @property
    def _anchors(self) -> int:
        return 1

    def catch(self, number: int, catalogue: Catalogue, rng: random.Random) -> Trial:
        twin = catalogue.unlike([], rng)
        other = catalogue.unlike([twin], rng)
        return Trial([twin, other, twin], "2") if number % 2 else Trial([twin, twin, other], "1")

    def _distances(self, points: list[tuple[float, ...]]) -> list[float]:
        reference, *options = points
        return [math.dist(reference, option) for option in options]
