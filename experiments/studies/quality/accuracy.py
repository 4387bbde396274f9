"""No better than guessing, or for typed answers, far from the known text."""

import math
import statistics

from pydantic import Field

from experiments.studies.quality.base import Performance, Rule

MIN_KNOWN_TEXTS = 5


class Accuracy(Rule):
    ladders = {"alpha": (0.5, 0.2, 0.05, 0.01, 0.001), "max_error_rate": (0.9, 0.7, 0.5, 0.3, 0.15)}

    min_trials: int = Field(50, ge=1)
    """With fewer, careful people would often fail the test too."""
    alpha: float = Field(0.05, gt=0, lt=1)
    max_error_rate: float = Field(0.7, ge=0, le=1)

    def check(self, performance: Performance) -> str | None:
        scored = [trial for trial in performance.trials if trial.score is not None]
        typed = [trial.score or 0 for trial in scored if not trial.choices and trial.role == "scored"]
        if len(typed) >= MIN_KNOWN_TEXTS and (error_rate := 1 - statistics.fmean(typed)) > self.max_error_rate:
            return f"{error_rate:.0%} of characters differ from the known text; at most {self.max_error_rate:.0%} may"

        chosen = [trial for trial in scored if trial.choices]
        if sum(trial.role == "scored" for trial in chosen) < self.min_trials:
            return None
        right = sum(trial.score == 1 for trial in chosen)
        chance = statistics.fmean(1 / trial.choices for trial in chosen)
        if (p := binomial_tail(right, len(chosen), chance)) > self.alpha:
            return f"{right} of {len(chosen)} right is not above chance ({chance:.0%}; p = {p:.2f})"
        return None


def binomial_tail(successes: int, trials: int, chance: float) -> float:
    """P(at least `successes`). Written out, to keep scipy's 40 MB out of the web server."""

    def log_probability(k: int) -> float:
        ways = math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1)
        return ways + k * math.log(chance) + (trials - k) * math.log1p(-chance)

    return sum(math.exp(log_probability(k)) for k in range(successes, trials + 1))
