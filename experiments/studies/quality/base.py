"""The interface of a quality rule, and what it gets to see."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

from experiments.datasets.sections import Section
from experiments.studies.answers import Evidence


class Answered(NamedTuple):
    role: str
    expected: str
    response: str
    choices: int
    """0 for a typed answer."""
    score: float | None
    rt_ms: float | None
    evidence: Evidence = Evidence()
    exposure_missed: bool = False
    repeats: tuple[Hashable, Hashable] | None = None
    """For a repeat, what the first and the second answer meant."""


@dataclass(frozen=True)
class Performance:
    trials: Sequence[Answered]
    """In the order shown, without practice."""
    webdriver: bool = False
    server_ms: float | None = None
    """From consent to the end, by the server's clock."""


class Rule(Section):
    ladders: ClassVar[dict[str, Sequence[float]]] = {}
    """Thresholds for the dashboard to preview, from the mildest."""

    action: Literal["exclude", "flag", "off"] = "exclude"

    def threshold(self, key: str) -> float:
        return getattr(self, key)

    def with_threshold(self, key: str, value: float) -> Self:
        return self.model_copy(update={key: value})

    @abstractmethod
    def check(self, performance: Performance) -> str | None:
        """The reason to doubt this session, in words for the researcher, if there is one."""
