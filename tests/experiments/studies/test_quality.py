import random

import pytest
from scipy.stats import binom

from experiments.studies.answers import Evidence
from experiments.studies.quality.accuracy import binomial_tail
from experiments.studies.quality.base import Answered, Performance
from experiments.studies.tasks import TASKS, parse_design
from tests.support.crowd import run_crowd, usable_judgments
from tests.support.real_observers import naming_flags
from tests.support.studies import imaginary_stimuli, make_study


def careful(count=100):
    rng = random.Random(0)
    return [Answered("scored", answer, answer, 2, 1.0, rng.uniform(1200, 3000)) for answer in "ab" * (count // 2)]


def changed(count, **fields):
    trials = careful()
    return [trial._replace(**fields) for trial in trials[:count]] + trials[count:]


def broken_rules(trials, task="2afc", quality=None, **session):
    flags = parse_design({"task": task, "quality": quality or {}}).quality.flags(Performance(trials, **session))
    return [flag["rule"] for flag in flags]


@pytest.mark.parametrize(
    ("rule", "allowed", "fields"),
    [
        ("fast_guessing", 25, {"rt_ms": 250}),
        ("accuracy", 41, {"score": 0.0}),
        ("response_bias", 80, {"response": "a"}),
        ("response_bias", 50, {"response": "", "rt_ms": None}),
        ("hidden_tab", 20, {"evidence": Evidence(hidden=True)}),
        ("display_timing", 20, {"exposure_missed": True}),
        ("repeat_consistency", 9, {"repeats": ("a", "b")}),
        ("automation", 20, {"evidence": Evidence(untrusted=True)}),
        ("automation", 20, {"evidence": Evidence(pastes=1)}),
    ],
)
def test_a_rule_flags_past_its_limit_and_not_before(rule, allowed, fields):
    assert broken_rules(changed(allowed, **fields)) == []
    assert broken_rules(changed(allowed + 2, **fields)) == [rule]
    assert broken_rules(changed(allowed + 2, **fields), quality={rule: {"action": "off"}}) == []


def test_catch_trials_have_a_pass_mark():
    def with_catches(*scores):
        return careful() + [Answered("catch", "a", "a", 2, score, 900) for score in scores]

    assert (broken_rules(with_catches(1, 1, 1, 0)), broken_rules(with_catches(1, 1, 0, 0))) == ([], ["catch_trials"])


def test_other_signs_of_automation():
    assert broken_rules(careful(), webdriver=True) == broken_rules(changed(100, rt_ms=700)) == ["automation"]
    assert (broken_rules(careful(), server_ms=20_000), broken_rules(careful(), server_ms=400_000)) == (
        ["automation"],
        [],
    )


def test_one_answer_is_no_bias_where_it_is_right():
    assert broken_rules(changed(100, expected="a", response="a")) == []


@pytest.mark.parametrize(
    ("under_800", "under_1100", "stretches", "flagged"),
    [(6, 11, 5, True), (6, 11, 4, False), (5, 11, 6, False), (6, 10, 6, False)],
)
def test_the_things_rule(under_800, under_1100, stretches, flagged):
    hasty = [700] * under_800 + [1000] * (under_1100 - under_800) + [2500] * (20 - under_1100)
    rts = hasty * stretches + [2500] * 20 * (8 - stretches)
    trials = [trial._replace(rt_ms=rt) for trial, rt in zip(careful(160), rts, strict=True)]
    assert broken_rules(trials, "triplet") == ["fast_guessing"] * flagged


def test_a_changed_threshold_keeps_the_rest_of_the_preset():
    rule = parse_design({"task": "triplet", "quality": {"fast_guessing": {"stretches": 2}}}).quality.fast_guessing
    assert (rule.stretches, rule.stretch, len(rule.limits)) == (2, 20, 2)


@pytest.mark.parametrize(("successes", "trials", "chance"), [(62, 106, 0.5), (3, 25, 1 / 16), (2600, 5000, 0.5)])
def test_binomial_tail(successes, trials, chance):
    assert binomial_tail(successes, trials, chance) == pytest.approx(binom.sf(successes - 1, trials, chance))


@pytest.mark.django_db
@pytest.mark.parametrize("task", TASKS)
def test_presets_catch_the_careless_spare_the_careful_and_fill_the_quota(task):
    judgments = {"2afc": 50, "triplet": 75, "anchored-triplet": 75, "naming": 25, "matching": 7, "transcription": 8}[
        task
    ]
    study = make_study(
        base={"task": task}, stimuli=imaginary_stimuli(20, 20), judgments_per_stimulus=judgments, simulated=1
    )
    crowd = run_crowd(study, dropout=0.3, careless=0.15, rng=random.Random(0))
    assert crowd.careless_caught >= 0.95 * crowd.careless > 0
    assert crowd.careful_flagged <= 0.05 * crowd.careful
    usable = usable_judgments(study)
    assert min(usable["", image] for image in range(400)) >= judgments
    assert usable.total() < 1.1 * 400 * judgments


def test_the_naming_preset_spares_real_lab_observers(real_data):
    flags = naming_flags(real_data)
    assert len(flags) == 50
    assert sum(map(bool, flags.values())) <= 2
