"""The rows of a dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

SPLITS = ("train", "val", "test")
TRIPLET_TASKS = ("triplet", "anchored-triplet")


@dataclass(frozen=True, slots=True)
class Stimulus:
    image: str
    """Its name in the input."""
    file: str
    """Its name in the image store: the SHA-256 of its content, and an ending. Empty if only the name is known."""
    label: str = ""
    text: str = ""
    group: str = ""
    split: str = ""
    generated: bool = False


@dataclass(frozen=True, slots=True)
class LabelledStimulus(Stimulus):
    judgments: int = 0
    accuracy: float | None = None
    rt_ms: float | None = None
    rt_se_ms: float | None = None
    rt_count: int = 0
    choices: dict[str, int] = field(default_factory=dict)
    consensus: str | None = None
    agreement: float | None = None
    simulated: bool = False


class Trial(NamedTuple):
    participant: str
    """Empty if it was not recorded."""
    number: int
    images: Sequence[int | None]
    """Positions in the list of stimuli, one for each image column. None where no stimulus was shown."""
    judged: Sequence[int]
    """The stimuli whose labels this trial counts for."""
    expected: str
    response: str | None
    """Empty for a miss; None if it was not recorded. A picture is named by its place among the options, from 1."""
    correct: float | None
    """From 0 to 1; None where there is no right answer."""
    rt_ms: float | None
    excluded: str = ""
    """Why no label counts this trial."""
    condition: str = ""
    perturbation: str = ""
    level: float | None = None
    kind: str = ""
    """Kinds of trial take different times for reasons other than their images, as "same" and "different" do."""
    chance: float = 0
    split: str = ""
    """Only where the data splits trials, and not images."""
    details: Sequence[Any] = ()
    sampling: str = ""
    """How it was chosen, in a study that adapts."""


class Column(NamedTuple):
    name: str
    type: Literal["text", "integer", "number", "boolean"]
    description: str


@dataclass(frozen=True)
class TrialTable:
    task: str = ""
    image_columns: Sequence[str] = ()
    detail_columns: Sequence[Column] = ()
    trials: Iterable[Trial] = ()
    """Read once, so it may be a generator over more trials than fit in memory."""
    simulated: bool = False
    notes: list[str] = field(default_factory=list)
    """Sentences on how the trials were collected or read."""


def first_option(image_columns: Sequence[str]) -> int:
    """Where the pictures that can be chosen begin, in tasks that are answered by choosing one."""
    return sum(column.startswith("reference") for column in image_columns)


def rt_exclusion(rt_ms: float | None, rt_min_ms: float, rt_max_ms: float) -> str:
    if rt_ms is None or rt_min_ms <= rt_ms <= rt_max_ms:
        return ""
    return "too fast" if rt_ms < rt_min_ms else "too slow"
