"""The same answer nearly every time, or nearly never an answer."""

from collections import Counter

from pydantic import Field

from experiments.studies.quality.base import Performance, Rule


class ResponseBias(Rule):
    ladders = {"max_share": (0.95, 0.9, 0.8, 0.7, 0.6)}

    max_share: float = Field(0.9, gt=0, le=1)
    max_missed_share: float = Field(0.5, ge=0, le=1)
    min_trials: int = Field(20, ge=1)

    def check(self, performance: Performance) -> str | None:
        trials = [trial for trial in performance.trials if trial.role != "catch"]
        if len(trials) < self.min_trials:
            return None
        if (missed := sum(not trial.response for trial in trials)) > self.max_missed_share * len(trials):
            return f"{missed} of {len(trials)} trials got no answer"
        ((favourite, given),) = Counter(trial.response for trial in trials).most_common(1)
        # A trial list may call for one answer most of the time.
        due = sum(trial.expected == favourite for trial in trials)
        if given - due > (2 * self.max_share - 1) * (len(trials) - due) and given > self.max_share * len(trials):
            return f"{given} of {len(trials)} answers were {favourite!r:.40}"
        return None
