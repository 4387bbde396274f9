"""What a sweep says about reaction times, in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

from training.engine.comparisons import Comparison, holm

ALPHA = 0.05


class Tested(NamedTuple):
    comparison: Comparison
    adjusted_p: float | None

    @property
    def sign(self) -> int:
        """1 or -1 if the difference is clear, else 0."""
        if self.adjusted_p is None or self.adjusted_p >= ALPHA:
            return 0
        return 1 if self.comparison.difference > 0 else -1


def tested(comparisons: Sequence[Comparison]) -> list[Tested]:
    """Adjusted for all the comparisons in one report."""
    adjusted = iter(holm([comparison.p for comparison in comparisons if comparison.p is not None]))
    return [Tested(comparison, None if comparison.p is None else next(adjusted)) for comparison in comparisons]


def verdict(tests: Sequence[Tested], arms: Sequence[str]) -> str:
    """For one model on one dataset."""
    if "psi" not in arms:
        return "No verdict on reaction times: the psi arm, which uses them, was not run."
    if "psi-shuffled" not in arms:
        return (
            "No verdict on reaction times: psi-shuffled was not run. Without it, a gain from the RTs "
            "cannot be told from a gain that any such penalty gives."
        )
    against = {test.comparison.baseline: test for test in tests if test.comparison.arm == "psi"}
    shuffled = against["psi-shuffled"]
    control_sign = against["control"].sign if "control" in against else 0
    if shuffled.adjusted_p is None:
        return "No verdict on reaction times: one seed gives no measure of chance variation."
    if shuffled.sign < 0:
        return "The reaction times did harm: psi did worse than the same penalty with shuffled RTs."
    if shuffled.sign > 0:
        if control_sign > 0:
            return "The reaction times helped: psi beat both control and the same penalty with shuffled RTs."
        return "The reaction times carry information: psi beat shuffled RTs. It was not shown to beat control."
    if control_sign > 0:
        return "psi beat control, but was not shown to beat shuffled RTs. The gain may come from the penalty alone."
    if control_sign < 0:
        return "psi did worse than control, and was not shown to differ from shuffled RTs."
    return "Too little evidence to tell whether the reaction times help: no difference stands out from chance."
