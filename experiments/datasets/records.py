"""The rows of a dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Stimulus:
    image: str
    """Its name in the input."""
    file: str
    """Its name in the image store: the SHA-256 of its content, and an ending."""
    label: str = ""
    text: str = ""
    group: str = ""
    split: str = ""


@dataclass(frozen=True, slots=True)
class LabelledStimulus(Stimulus):
    judgments: int = 0
    accuracy: float | None = None
    rt_ms: float | None = None
    rt_count: int = 0
    simulated: bool = False


class Trial(NamedTuple):
    participant: str
    number: int
    images: Sequence[int | None]
    """Positions in the list of stimuli, one for each image column. None where no stimulus was shown."""
    judged: Sequence[int]
    """The stimuli whose labels this trial counts for."""
    expected: str
    response: str
    """Empty for a miss."""
    correct: float | None
    """From 0 to 1; None where there is no right answer."""
    rt_ms: float | None
    excluded: str = ""
    """Why no label counts this trial."""
    context: str = ""
    """All that bears on the RT besides the images and the person, such as the level of blur."""
    details: Sequence[Any] = ()


@dataclass(frozen=True)
class TrialTable:
    task: str = ""
    image_columns: Sequence[str] = ()
    detail_columns: Sequence[str] = ()
    trials: Iterable[Trial] = ()
    """Read once, so it may be a generator over more trials than fit in memory."""
    simulated: bool = False
    notes: list[str] = field(default_factory=list)
    """What a reader should know about how the table came to be."""


def rt_exclusion(rt_ms: float | None, rt_min_ms: float, rt_max_ms: float) -> str:
    if rt_ms is None or rt_min_ms <= rt_ms <= rt_max_ms:
        return ""
    return "too fast" if rt_ms < rt_min_ms else "too slow"
