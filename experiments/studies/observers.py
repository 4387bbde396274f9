"""Simulated participants' minds. They test the software, and are no evidence about people."""

import math
import random
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from experiments.datasets.records import Stimulus

Style = Literal["careful", "rushing", "one-key", "guessing"]
CARELESS_STYLES: tuple[Style, ...] = ("rushing", "one-key", "guessing")
LAPSE_RATE = 0.015
STRAIN = {"blur": lambda sd: sd / 5, "noise": lambda sd: sd / 0.38, "contrast": lambda left: 1 - left}
CATCH_DIFFICULTY = -3.0


@lru_cache(maxsize=100_000)
def stimulus_difficulty(file: str) -> float:
    """Hidden, but the same for all observers, so that an analysis can recover it."""
    return random.Random(file).gauss(0, 0.4)


@lru_cache(maxsize=100_000)
def appearance(stimulus: Stimulus) -> tuple[float, ...]:
    """A hidden point in a perceptual space, where members of a class lie close."""
    of_class, of_image = random.Random(stimulus.label), random.Random(stimulus.file)
    return tuple(of_class.gauss(0, 1) + of_image.gauss(0, 0.7) for _ in range(3))


@dataclass(frozen=True)
class Observer:
    rng: random.Random
    style: Style
    skill: float
    slowness: float

    @classmethod
    def draw(cls, rng: random.Random, style: Style = "careful") -> "Observer":
        return cls(rng, style, skill=rng.lognormvariate(0, 0.15), slowness=rng.lognormvariate(0, 0.18))

    def decide(self, difficulty: float, typical_ms: float) -> tuple[float, float]:
        """The probability of seeing the answer rather than guessing, and an RT.

        Both follow a diffusion between two bounds, whose drift falls with difficulty.
        """
        drift = 1.7 * self.skill * math.exp(-0.7 * difficulty)
        decision_time = math.tanh(drift) / drift
        rt_ms = typical_ms * self.slowness * (0.45 + decision_time * self.rng.lognormvariate(0, 0.35))
        return (1 - LAPSE_RATE) * math.tanh(drift), rt_ms
