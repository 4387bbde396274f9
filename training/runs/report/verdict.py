"""What a sweep says about reaction times, in plain words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from training.engine.arms import PERCEP_ARMS
from training.engine.comparisons import Comparison, holm, is_about_rts
from training.engine.config import SOURCE
from training.engine.metrics import metric_named

ALPHA = 0.05
DECIDING_METRICS = ("top1", "cer", "triplet_accuracy")
ARMS_WITH_CONTROLS = [arm for arm in PERCEP_ARMS if f"{arm}-shuffled" in PERCEP_ARMS]


class Tested(NamedTuple):
    comparison: Comparison
    adjusted_p: float | None

    @property
    def sign(self) -> int:
        """1 if the arm is clearly better, -1 if it is clearly worse, else 0."""
        if self.adjusted_p is None or self.adjusted_p >= ALPHA:
            return 0
        return 1 if (self.comparison.difference > 0) == metric_named(self.comparison.metric).higher_is_better else -1


def tested(comparisons: Sequence[Comparison]) -> list[Tested]:
    """Adjusted within families: the questions about the RTs, those about test triplets, and all other comparisons.

    So asking what alignment cost does not weaken the verdict on what it gained.
    """
    families: dict[tuple[bool, bool], dict[Comparison, float]] = defaultdict(dict)
    for c in comparisons:
        if c.p is not None:
            families[_is_about_rts(c), (c.dataset, c.metric) == (SOURCE, "triplet_accuracy")][c] = c.p
    adjusted: dict[Comparison, float] = {}
    for family in families.values():
        adjusted |= zip(family, holm(list(family.values())), strict=True)
    return [Tested(comparison, adjusted.get(comparison)) for comparison in comparisons]


def _is_about_rts(comparison: Comparison) -> bool:
    return is_about_rts(comparison.arm, comparison.baseline) and comparison.metric in DECIDING_METRICS


def verdict(tests: Sequence[Tested], arms: Sequence[str]) -> str:
    """For one model on one dataset."""
    judged = [arm for arm in ARMS_WITH_CONTROLS if arm in arms]
    if not judged:
        return "No verdict on reaction times: the psi arm, which uses them, was not run."
    deciding = [test for test in tests if test.comparison.metric in DECIDING_METRICS]
    return " ".join(
        _verdict_on(arm, {test.comparison.baseline: test for test in deciding if test.comparison.arm == arm})
        for arm in [arm for arm in judged if f"{arm}-shuffled" in arms] or judged[:1]
    )


def _verdict_on(arm: str, against: dict[str, Tested]) -> str:
    if not (shuffled := against.get(f"{arm}-shuffled")):
        return (
            f"No verdict on reaction times: {arm}-shuffled was not run. Without it, a gain from the RTs "
            "cannot be told from a gain that any such penalty gives."
        )
    if shuffled.adjusted_p is None:
        return "No verdict on reaction times: one seed gives no measure of chance variation."
    constant = against.get(f"{arm}-constant")
    control_sign = against["control"].sign if "control" in against else None
    if shuffled.sign < 0:
        return f"The reaction times carry information, but did harm: {arm} did worse than with shuffled RTs."
    if shuffled.sign > 0:
        if not (constant and constant.sign > 0):
            lacking = "It was not shown to beat constant RTs" if constant else f"{arm}-constant was not run"
            return f"The reaction times carry information: {arm} beat shuffled RTs. {lacking}, so no gain is claimed."
        if control_sign in (None, 1):
            also = ", and control" * bool(control_sign)
            return f"The reaction times helped: {arm} beat both shuffled and constant RTs{also}."
        outcome = "did worse than" if control_sign else "was not shown to beat"
        return f"The reaction times carry information: {arm} beat both shuffled and constant RTs. It {outcome} control."
    opening = f"Too little evidence to tell whether the reaction times help: {arm} was not shown to beat shuffled RTs."
    if control_sign == 1:
        return f"{opening} It beat control, but the gain may come from the penalty alone."
    return opening + " It did worse than control." * (control_sign == -1)
