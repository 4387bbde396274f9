"""Different answers to the same question."""

from pydantic import Field

from experiments.studies.quality.base import Performance, Rule


class RepeatConsistency(Rule):
    ladders = {"min_share": (0.2, 0.4, 0.6, 0.7, 0.8)}

    min_share: float = Field(0.4, ge=0, le=1)
    min_repeats: int = Field(10, ge=1)

    def check(self, performance: Performance) -> str | None:
        agreed = [trial.repeats[0] == trial.repeats[1] for trial in performance.trials if trial.repeats]
        if len(agreed) >= self.min_repeats and sum(agreed) < self.min_share * len(agreed):
            return f"{sum(agreed)} of {len(agreed)} repeated trials got the same answer; {self.min_share:.0%} must"
        return None
