"""What the engine reports while it works. No torch."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

SHARED_ARM = "shared"
CLOSE, LEAVE = "close", "leave"


class Run(BaseModel, frozen=True):
    """One model trained on one dataset, in one arm, with one seed."""

    dataset: str
    model: str
    arm: str
    seed: int

    def __str__(self) -> str:
        return f"{self.dataset} · {self.model} · {self.arm} · seed {self.seed}"


class Planned(BaseModel):
    type: Literal["planned"] = "planned"
    runs: list[Run]
    device: str
    measurements: int = 0
    """How many `Evaluated` events will come."""


class Activity(BaseModel):
    """Progress of work that belongs to no run, such as decoding images."""

    type: Literal["activity"] = "activity"
    text: str
    done: int
    total: int


class Notice(BaseModel):
    type: Literal["notice"] = "notice"
    text: str


class Started(BaseModel):
    """If the run had begun before an interruption, its earlier points are void."""

    type: Literal["started"] = "started"
    run: Run


class Point(BaseModel):
    type: Literal["point"] = "point"
    run: Run
    step: int
    steps: int
    epoch: float
    values: dict[str, float]


class Finished(BaseModel):
    type: Literal["finished"] = "finished"
    run: Run
    metrics: dict[str, float]


class Evaluated(BaseModel):
    type: Literal["evaluated"] = "evaluated"
    run: Run
    """Its `dataset` is the evaluation's name."""
    kind: str
    metrics: dict[str, float]


class Ready(BaseModel):
    """It waits for a line on its input: the number of the next piece to train, or `CLOSE`, or `LEAVE`."""

    type: Literal["ready"] = "ready"


class Failed(BaseModel):
    type: Literal["failed"] = "failed"
    reason: str


Event = Planned | Activity | Notice | Started | Point | Finished | Evaluated | Ready | Failed
Emit = Callable[[Event], None]
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
