"""What measuring one model gives. No torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from experiments.datasets.files import atomically


class Score(NamedTuple):
    metric: str
    condition: str
    """Empty, or a breakdown such as `fog/3`."""
    value: float
    parts: NDArray[Any] | None = None
    """A value for each test image, triplet or the like, which tells how far another sample of those would differ."""
    people: NDArray[Any] | None = None
    """The same for each participant, where they are a second sample."""


def mean_score(metric: str, parts: ArrayLike) -> Score:
    values = np.asarray(parts, np.float64)
    return Score(metric, "", float(values.mean()), values)


class Environment(NamedTuple):
    device: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Measurement:
    scores: list[Score]
    maps: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Points for plots: across, up, and the number of a class."""
    environment: Environment | None = None

    @property
    def overall(self) -> dict[str, float]:
        return {score.metric: score.value for score in self.scores if not score.condition}

    def save(self, path: Path) -> None:
        arrays = {f"map {name}": points for name, points in self.maps.items()}
        arrays |= {f"parts {at}": score.parts for at, score in enumerate(self.scores) if score.parts is not None}
        arrays |= {f"people {at}": score.people for at, score in enumerate(self.scores) if score.people is not None}
        listed = json.dumps({"scores": [score[:3] for score in self.scores], "environment": self.environment})
        with atomically(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, scores=listed, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            listed = json.loads(str(stored["scores"]))
            scores = [
                Score(metric, condition, value, stored.get(f"parts {at}"), stored.get(f"people {at}"))
                for at, (metric, condition, value) in enumerate(listed["scores"])
            ]
            maps = {name.removeprefix("map "): stored[name] for name in stored if name.startswith("map ")}
            return cls(scores, maps, listed["environment"] and Environment(*listed["environment"]))
