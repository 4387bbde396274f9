"""Rules that flag a doubtful session, with a reason. Each is one file, and is listed here."""

from typing import TypedDict

from experiments.datasets.sections import Section
from experiments.studies.quality.accuracy import Accuracy
from experiments.studies.quality.automation import Automation
from experiments.studies.quality.base import Performance
from experiments.studies.quality.catch_trials import CatchTrials
from experiments.studies.quality.display_timing import DisplayTiming
from experiments.studies.quality.fast_guessing import FastGuessing
from experiments.studies.quality.hidden_tab import HiddenTab
from experiments.studies.quality.repeat_consistency import RepeatConsistency
from experiments.studies.quality.response_bias import ResponseBias


class Flag(TypedDict):
    rule: str
    reason: str
    excludes: bool


class Quality(Section):
    catch_trials: CatchTrials = CatchTrials()
    accuracy: Accuracy = Accuracy()
    repeat_consistency: RepeatConsistency = RepeatConsistency()
    fast_guessing: FastGuessing = FastGuessing()
    response_bias: ResponseBias = ResponseBias()
    hidden_tab: HiddenTab = HiddenTab()
    display_timing: DisplayTiming = DisplayTiming()
    automation: Automation = Automation()

    def flags(self, performance: Performance) -> list[Flag]:
        return [
            Flag(rule=name, reason=reason, excludes=rule.action == "exclude")
            for name, rule in self
            if rule.action != "off" and (reason := rule.check(performance))
        ]
