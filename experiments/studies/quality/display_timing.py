"""A screen or browser that did not show pictures for the time asked."""

import statistics

from pydantic import Field

from experiments.studies.quality.base import Performance, Rule


class DisplayTiming(Rule):
    ladders = {"max_share": (0.5, 0.2, 0.1, 0.05, 0)}

    max_share: float = Field(0.2, ge=0, le=1)
    min_refresh_hz: float = Field(25, ge=0)

    def check(self, performance: Performance) -> str | None:
        trials = performance.trials
        if (missed := sum(trial.exposure_missed for trial in trials)) > self.max_share * len(trials):
            return f"the exposure was off by more than a frame in {missed} of {len(trials)} trials"
        frames_ms = [trial.evidence.frame_ms for trial in trials if trial.evidence.frame_ms]
        if frames_ms and (refresh_hz := 1000 / statistics.median(frames_ms)) < self.min_refresh_hz:
            return f"the screen drew {refresh_hz:.0f} frames a second; {self.min_refresh_hz:g} are needed"
        return None
