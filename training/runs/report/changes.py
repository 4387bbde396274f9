"""What alignment and the evaluations found, in plain words. What got worse is said as plainly as what got better."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from experiments.datasets.errors import first_few
from training.engine.arms import ARMS, ORIGINAL_ARM
from training.engine.config import SOURCE
from training.engine.metrics import metric_named
from training.runs.report.evaluated import Evaluated, Row
from training.runs.report.verdict import Tested

ONE_SEED = "one seed gives no measure of chance variation."


class Change(NamedTuple):
    model: str
    arm: str
    baseline: str
    better: dict[str, list[str]]
    """By dataset."""
    worse: dict[str, list[str]]
    unclear: int


def changes_in(tests: Sequence[Tested]) -> list[Change]:
    grouped = defaultdict(list)
    for test in tests:
        if test.adjusted_p is not None:
            grouped[test.comparison.model, test.comparison.arm, test.comparison.baseline].append(test)

    def listed(of_pair: list[Tested], sign: int) -> dict[str, list[str]]:
        found = defaultdict(list)
        for comparison in (test.comparison for test in of_pair if test.sign == sign):
            dataset = "test triplets" if comparison.dataset == SOURCE else comparison.dataset
            found[dataset].append(f"{metric_named(comparison.metric).title} {comparison.difference:+.3f}")
        return dict(found)

    return [
        Change(*pair, listed(of_pair, 1), listed(of_pair, -1), sum(not test.sign for test in of_pair))
        for pair, of_pair in grouped.items()
    ]


def verdict_on_triplets(evaluated: Evaluated, model: str, arms: Sequence[str]) -> str:
    tests = {test.comparison[2:4]: test for test in evaluated.tests if test.comparison[:2] == (SOURCE, model)}

    def scored(arm: str) -> str:
        return f"{arm} ({evaluated.summaries[Row(SOURCE, model, arm), ('triplet_accuracy', '')].mean:.3f})"

    compared = [arm for arm in arms if (arm, ORIGINAL_ARM) in tests]
    if not compared or tests[compared[0], ORIGINAL_ARM].adjusted_p is None:
        reason = ONE_SEED if compared else "it takes the arm original and one other."
        return f"On test triplets: {', '.join(map(scored, arms))}. No verdict on alignment: {reason}"
    sentences: list[str] = []
    for sign, words in (
        (1, "Closer to people than"),
        (-1, "Further from people than"),
        (0, "Not shown to differ from"),
    ):
        if found := [scored(arm) for arm in compared if tests[arm, ORIGINAL_ARM].sign == sign]:
            sentences.append(f"{words} {ORIGINAL_ARM if sentences else scored(ORIGINAL_ARM)}: {', '.join(found)}.")
    sentences[0] = f"On test triplets, {sentences[0][0].lower()}{sentences[0][1:]}"
    return " ".join([*sentences, *(_on_rts(arm, tests) for arm in arms if ARMS[arm].rts == "real")])


def _on_rts(arm: str, tests: dict[tuple[str, str], Tested]) -> str:
    shuffled, plain = tests.get((arm, f"{arm}-shuffled")), tests.get((arm, name := arm.removesuffix("-rt")))
    if not shuffled:
        return f"No verdict on reaction times: {arm}-shuffled was not run."
    if shuffled.sign < 0:
        return f"The reaction times did harm: {arm} did worse than with shuffled RTs."
    if shuffled.sign == 0:
        return f"Too little evidence to tell whether the reaction times help: {arm} was not shown to beat shuffled RTs."
    if plain and plain.sign > 0:
        return f"The reaction times helped: {arm} beat both shuffled RTs and {name}."
    return f"The reaction times carry information: {arm} beat shuffled RTs, but was not shown to beat {name}."


def verdict_on_harm(evaluated: Evaluated, model: str) -> str:
    """Empty if nothing was evaluated against the untouched model."""
    tests = [
        test
        for test in evaluated.tests
        if (test.comparison.model, test.comparison.baseline) == (model, ORIGINAL_ARM)
        and test.comparison.dataset != SOURCE
    ]
    if not tests:
        return ""
    if tests[0].adjusted_p is None:
        return f"No verdict on the evaluations: {ONE_SEED}"
    harmed = [f"{change.arm} on {first_few(change.worse, 3)}" for change in changes_in(tests) if change.worse]
    if not harmed:
        return "In the evaluations, no arm was shown to be worse than the untouched model."
    return f"Worse than the untouched model in the evaluations: {'; '.join(harmed)}."
