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
    """The circumstances of one trial. The descriptions go into codebooks."""

    input: Literal["keyboard", "mouse", "touch", "pen"] | None = Field(
        None, description="keyboard, mouse, touch or pen."
    )
    timed_out: bool = Field(False, description="The deadline passed.")
    anticipations: Count = Field(0, description="Presses that were ignored as early, held or doubled.")
    onset_source: Literal["presentation", "frame"] | None = Field(
        None, description="presentation if the browser said when it showed the picture; else frame."
    )
    exposure_ms: Milliseconds | None = Field(None, description="As achieved. An answer ends the exposure.")
    exposure_frames: Count | None = Field(None, description="The same, in frames.")
    mask_ms: Milliseconds | None = Field(None, description="As achieved.")
    frame_ms: Measure | None = Field(None, description="The screen's measured frame time.")
    dropped_frames: Count = Field(0, description="Frames missed during exposure and mask.")
    hidden: bool = Field(False, description="The page was hidden during the trial.")
    focused: bool = Field(True, description="The page kept the focus.")
    fullscreen: bool = Field(False, description="The page filled the screen.")
    interrupted: bool = Field(False, description="The trial may have been seen before a reload.")
    untrusted: bool = Field(False, description="A script made the answer.")
    pixel_ratio: Measure | None = Field(None, description="Device pixels for each CSS pixel.")
    drawn_px: Measure | None = Field(None, description="The first picture's longer side, in CSS pixels.")
    px_per_mm: Measure | None = Field(None, description="CSS pixels for each millimetre, if calibrated.")
    first_key_ms: Milliseconds | None = Field(None, description="From onset to the first change of typed text.")
    last_key_ms: Milliseconds | None = Field(None, description="From onset to the last change.")
    pastes: Count = Field(0, description="Times that text was pasted.")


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
