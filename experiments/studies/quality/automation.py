"""Signs that a program answered. They are evidence for review: a careful bot shows none of them."""

import statistics

from pydantic import Field

from experiments.studies.quality.base import Performance, Rule

MIN_TRIALS_FOR_SPREAD = 20
CLOCK_TOLERANCE = 1.05


class Automation(Rule):
    ladders = {"max_event_share": (0.5, 0.2, 0.05, 0)}

    max_event_share: float = Field(0.2, ge=0, le=1)
    """Of trials with a scripted event or a paste. Assistive software makes a few."""
    min_rt_spread: float = Field(0.05, ge=0)
    """SD over mean."""

    def check(self, performance: Performance) -> str | None:
        trials = performance.trials
        signs = ["the browser says that a program controls it"] * performance.webdriver
        if (scripted := sum(trial.evidence.untrusted for trial in trials)) > self.max_event_share * len(trials):
            signs.append(f"{scripted} answers came from a script")
        if (pasted := sum(trial.evidence.pastes > 0 for trial in trials)) > self.max_event_share * len(trials):
            signs.append(f"{pasted} answers were pasted")
        rts = [trial.rt_ms for trial in trials if trial.rt_ms]
        if len(rts) >= MIN_TRIALS_FOR_SPREAD and statistics.stdev(rts) < self.min_rt_spread * statistics.fmean(rts):
            signs.append("the RTs are nearly constant")
        if performance.server_ms is not None and sum(rts) > CLOCK_TOLERANCE * performance.server_ms:
            signs.append(
                f"the RTs add up to {sum(rts) / 1000:.0f} s, in a session of {performance.server_ms / 1000:.0f} s"
            )
        return "; ".join(signs) or None
