"""A trial as the server plans it, and as the browser shows it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Role = Literal["scored", "practice", "catch", "repeat"]


class Trial(NamedTuple):
    """Stored as a JSON list, so new fields go last."""

    images: Sequence[int | None]
    """Positions of stimuli, one for each of the task's image columns. None stands for a made picture."""
    expected: str = ""
    """The right answer, if there is one."""
    target: int | None = None
    """The stimulus that is judged, where the others are only its company."""
    choices: Sequence[str] = ()
    """The possible answers, where they differ between trials."""
    perturbation: str = ""
    level: float = 0
    role: Role = "scored"
    origin: int | None = None
    """For a scored trial its row in the pool; for a repeat the original's index; for practice the attempt."""
    sampling: str = ""
    """How it was chosen, in a study that adapts: random, adaptive, fallback or staircase."""

    @property
    def awaits_level(self) -> bool:
        return self.sampling == "staircase" and not self.perturbation

    @property
    def judged(self) -> list[int]:
        if self.target is not None:
            return [self.target]
        return [image for image in dict.fromkeys(self.images) if image is not None]


class Picture(NamedTuple):
    """All that decides the pixels which a participant gets."""

    kind: Literal["stimulus", "noise", "digits"]
    source: str
    """A stored file, the noise's seed, or the digits."""
    perturbation: str = ""
    level: float = 0


class Option(NamedTuple):
    value: str
    key: str
    label: str = ""
    picture: Picture | None = None


class Screen(NamedTuple):
    shown: Sequence[Picture]
    options: Sequence[Option]
    """With none, the answer is typed."""
    message: str = ""
    """Text that takes the place of the pictures."""
