"""What a browser reports. Everything is bounded, and nothing can upset a database."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_TEXT_LENGTH = 2000
WEEK_MS = 7 * 24 * 3600 * 1000

DeviceKind = Literal["desktop", "tablet", "phone"]
Milliseconds = Annotated[float, Field(ge=0, le=WEEK_MS)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Measure = Annotated[float, Field(gt=0, le=100_000)]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=r"^[^\x00]*$")]


class Report(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Device(Report):
    kind: DeviceKind
    screen_width: Count
    screen_height: Count
    webdriver: bool = False


class Evidence(Report):
    """The circumstances of one trial. docs/datasets.md describes each field."""

    input: Literal["keyboard", "mouse", "touch", "pen"] | None = None
    timed_out: bool = False
    anticipations: Count = 0
    onset_source: Literal["presentation", "frame"] | None = None
    exposure_ms: Milliseconds | None = None
    exposure_frames: Count | None = None
    mask_ms: Milliseconds | None = None
    frame_ms: Measure | None = None
    dropped_frames: Count = 0
    hidden: bool = False
    focused: bool = True
    fullscreen: bool = False
    interrupted: bool = False
    untrusted: bool = False
    pixel_ratio: Measure | None = None
    drawn_px: Measure | None = None
    px_per_mm: Measure | None = None
    first_key_ms: Milliseconds | None = None
    last_key_ms: Milliseconds | None = None
    pastes: Count = 0


class Answer(Report):
    trial: Annotated[int, Field(ge=0, lt=2**53)]
    response: Text
    rt_ms: Milliseconds | None
    evidence: Evidence = Evidence()

    @model_validator(mode="after")
    def _rt_or_reason(self) -> Self:
        if (self.rt_ms is None) != self.evidence.timed_out:
            raise ValueError("rt_ms must be null exactly when the trial timed out")
        return self
