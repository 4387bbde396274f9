"""The keys of `[responses]`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from experiments.datasets.labels import RtLabel
from experiments.datasets.sections import ExistingPath, Section, as_list, require_known

TaskName = Literal["naming", "2afc", "matching", "triplet", "anchored-triplet", "transcription"]
FormatName = Literal["table", "things", "psych-omniglot", "votes"]

REFERENCES = tuple(f"reference{number}" for number in range(1, 9))
CANDIDATES = tuple(f"candidate{number}" for number in range(1, 9))
ANY_TASK = ("participant", "response", "rt", "split", "condition", "perturbation", "level", "count", "excluded")
SCORING = ("expected", "correct")
TASK_COLUMNS: dict[str, tuple[str, ...]] = {
    "naming": ("image", "label", *SCORING),
    "transcription": ("image", *SCORING),
    "2afc": ("left", "right", "left_label", "right_label", *SCORING),
    "triplet": ("first", "second", "odd", "third", "choices"),
    "anchored-triplet": ("reference", "chosen", "other", "left", "right", "choices"),
    "matching": ("reference", "choices", "target", *SCORING, *REFERENCES, *CANDIDATES),
}
RT_MAX_MS = {"transcription": 200_000}


def values_by_column(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """For `where`, in which a column may be named more than once."""
    where: dict[str, list[str]] = {}
    for column, value in pairs:
        where.setdefault(column, []).append(value)
    return where


def _as_texts(value: Any) -> list[str]:
    return [str(item) for item in as_list(value)]


class ResponsesSection(Section):
    file: ExistingPath
    task: TaskName
    format: FormatName = "table"
    rt_unit: Literal["s", "ms"] | None = None
    index_base: Annotated[int, Field(ge=0, le=1)] | None = None
    items: ExistingPath | None = None
    where: dict[str, Annotated[list[str], BeforeValidator(_as_texts)]] = {}
    columns: dict[str, str] = {}
    answers: dict[str, str] = {}
    image_after: Annotated[str, Field(min_length=1)] | None = None
    rt_min_ms: float = Field(100, gt=0)
    rt_max_ms: float | None = Field(None, ge=100)
    rt_label: RtLabel = "model"

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, str], info: Any) -> dict[str, str]:
        for name in columns if "task" in info.data else ():
            require_known(name, ANY_TASK + TASK_COLUMNS[info.data["task"]], "key")
        return columns

    @model_validator(mode="after")
    def _ordered_limits(self) -> Self:
        if self.rt_min_ms >= self.rt_limit_ms:
            raise ValueError("rt_min_ms must be below rt_max_ms")
        return self

    @property
    def rt_limit_ms(self) -> float:
        return self.rt_max_ms or RT_MAX_MS.get(self.task, 28_000)
