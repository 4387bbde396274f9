"""Often away in another tab or window during a trial."""

from pydantic import Field

from experiments.studies.quality.base import Performance, Rule


class HiddenTab(Rule):
    ladders = {"max_share": (0.5, 0.2, 0.1, 0.05, 0)}

    max_share: float = Field(0.2, ge=0, le=1)

    def check(self, performance: Performance) -> str | None:
        away = sum(trial.evidence.hidden or not trial.evidence.focused for trial in performance.trials)
        if away > self.max_share * len(performance.trials):
            return f"the page was hidden or lost focus in {away} of {len(performance.trials)} trials"
        return None
