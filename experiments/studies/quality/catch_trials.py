"""Too many wrong answers to trials that anybody who looks gets right."""

from pydantic import Field

from experiments.studies.quality.base import Performance, Rule

# Lets one slip pass in four typed digits.
PASSING_SCORE = 0.75


class CatchTrials(Rule):
    ladders = {"pass_mark": (0.5, 0.6, 0.75, 0.9, 1)}

    pass_mark: float = Field(0.75, ge=0, le=1)

    def check(self, performance: Performance) -> str | None:
        passed = [(trial.score or 0) >= PASSING_SCORE for trial in performance.trials if trial.role == "catch"]
        if sum(passed) < self.pass_mark * len(passed):
            return f"{sum(passed)} of {len(passed)} catch trials were right; {self.pass_mark:.0%} must be"
        return None
