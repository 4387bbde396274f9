"""What every task must do. A new task is tested as soon as it is listed."""

import random
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.stimuli import StimuliSection
from experiments.studies.observers import Observer
from experiments.studies.opening import draft_study
from experiments.studies.planning import arrange, plan_pool, plan_practice
from experiments.studies.tasks import TASKS, parse_design
from tests.support.studies import imaginary_stimuli

DESIGNS = [{"task": name} for name in TASKS] + [
    {"task": "matching", "variant": "odd", "references": 2, "candidates": 3},
    {"task": "matching", "references": 3, "candidates": 8, "none_share": 0.0},
    {"task": "naming", "max_choices": 4},
]
every_design = pytest.mark.parametrize("design", DESIGNS, ids=lambda design: "-".join(map(str, design.values())))


def drafted(design, classes=12, per_class=20, seed=0):
    draft = draft_study(parse_design(design), StimuliSection(images="."), imaginary_stimuli(classes, per_class), seed)
    return draft.task, draft.catalogue


@every_design
@given(classes=st.integers(2, 14), per_class=st.integers(2, 25), seed=st.integers(0, 999))
def test_a_round_judges_every_stimulus_within_one_split(design, classes, per_class, seed):
    try:
        task, catalogue = drafted(design, classes, per_class, seed)
    except InputError:
        assert design["task"] == "matching"  # which needs more images than some of these sets have
        return
    rng = random.Random(seed)
    trials = task.plan_round(catalogue, rng)
    assert {image for trial in trials for image in trial.judged} == set(range(classes * per_class))
    for trial in trials:
        assert len(set(trial.images)) == len(task.image_columns)
        assert task.trial_of(list(trial.images), catalogue, rng).expected == trial.expected
        assert trial.expected in task.choices(trial) or not (trial.expected and task.choices(trial))
        if "triplet" not in task.task:
            assert len({catalogue.stimuli[image].split for image in trial.images}) == 1


@every_design
def test_a_repeat_asks_the_same_question(design):
    task, catalogue = drafted(design)
    rng = random.Random(0)
    for trial in task.plan_round(catalogue, rng):
        again = task.repeat(trial, rng)
        assert {task.meaning(trial, c) for c in task.choices(trial)} == {
            task.meaning(again, c) for c in task.choices(again)
        }
        if trial.expected:
            assert task.meaning(trial, trial.expected) == task.meaning(again, again.expected)


@every_design
def test_simulated_observers_are_slower_and_worse_under_blur(design):
    task, catalogue = drafted(design)
    observer = Observer.draw(random.Random(0))
    trials = task.plan_round(catalogue, observer.rng) * 4

    def agreement_and_rt(level):
        blurred = [trial._replace(perturbation="blur", level=level) for trial in trials]
        first, second = ([task.simulate(trial, catalogue, observer) for trial in blurred] for _ in range(2))
        return sum(a[0] == b[0] for a, b in zip(first, second, strict=True)), sum(rt for _, rt in first)

    (clear_agreement, clear_rt), (blurred_agreement, blurred_rt) = agreement_and_rt(0), agreement_and_rt(8)
    assert clear_agreement > 1.15 * blurred_agreement
    assert blurred_rt > 1.1 * clear_rt


@every_design
def test_practice_never_gives_away_a_scored_answer(design):
    task, catalogue = drafted(design | {"trials_per_participant": 60})
    rng = random.Random(0)
    bank = plan_practice(task, catalogue, [], rng)
    trials = arrange(task, bank[:60], bank, catalogue, rng)
    scored = {tuple(trial.images) for trial in trials if trial.role == "scored" and trial.expected}
    practice = [trial for trial in trials if trial.role == "practice"]
    assert any(trial.expected for trial in practice)
    assert not scored & {tuple(trial.images) for trial in practice}


def test_failure_25_lists_are_reproducible_and_balanced_over_1000_seeds():
    levels = [{"kind": "blur", "levels": [0, 2]}, {"kind": "noise", "levels": [0.2]}]
    task, catalogue = drafted({"task": "2afc", "trials_per_participant": 48, "perturbations": levels})
    bank = plan_practice(task, catalogue, [], random.Random(0))

    def session(seed):
        rng = random.Random(seed)
        start = seed % 70  # a lease can begin anywhere
        return arrange(task, list(islice(plan_pool(task, catalogue, [], rng), start, start + 48)), bank, catalogue, rng)

    assert session(1) == session(1) != session(2)
    for seed in range(1000):
        trials = session(seed)
        scored = [trial for trial in trials if trial.role == "scored"]
        cells = Counter((trial.expected, trial.perturbation, trial.level) for trial in scored)
        assert len(cells) == 6 and all(6 <= count <= 10 for count in cells.values())
        assert abs(sum(trial.expected == "same" for trial in scored) - 24) <= 2
        assert len({frozenset(trial.images) for trial in scored}) == 48
        assert Counter(trial.expected for trial in trials if trial.role == "catch") == {"same": 3, "different": 3}
        for at, trial in enumerate(trials):
            if trial.role == "repeat":
                assert at - trial.origin > 20 and trials[trial.origin].images == trial.images[::-1]


def test_matching_balances_classes_positions_and_none():
    task, catalogue = drafted({"task": "matching"})
    trials = task.plan_round(catalogue, random.Random(0))[:120]
    assert Counter(trial.expected for trial in trials) == {"none": 60} | dict.fromkeys("12345", 12)
    assert set(Counter(catalogue.label(trial.target) for trial in trials).values()) == {10}


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"task": "2afc", "exposure": 200}, "unknown key 'exposure'; the nearest known is 'exposure_ms'"),
        ({"task": "2afc", "candidates": 4}, "unknown key 'candidates'"),
        ({"task": "2afc", "quality": {"catch_trials": {"passmark": 1}}}, "'pass_mark'"),
        ({"task": "2afc", "wording": {"titel": "x"}}, "'title'"),
        ({"task": "2afc", "mask_ms": 100}, "needs exposure_ms"),
        ({"task": "2afc", "conditions": [{"name": "a", "mask_ms": 100}]}, "needs exposure_ms"),
        ({"task": "2afc", "perturbations": [{"kind": "noise", "levels": [12]}]}, "from 0 to 1"),
        ({"task": "2afc", "exits": {"complete": {"url": "javascript:alert(1)"}}}, "pattern"),
        ({"task": "matching", "candidates": 9}, "less than or equal to 8"),
    ],
)
def test_failure_25_unknown_and_impossible_options_are_refused(design, message):
    with pytest.raises(ValidationError, match=message):
        parse_design(design)


def test_transcription_is_scored_by_character_errors():
    score = parse_design({"task": "transcription"}).score
    assert [score("a line", typed) for typed in (" a  line ", "a lane", "x" * 20)] == [1, pytest.approx(5 / 6), 0]
    assert score("", "anything") is None


@pytest.mark.parametrize(("name", "most_uneven"), [("naming", 0), ("matching", 0), ("2afc", 2)])
def test_each_image_gets_each_level_alike(name, most_uneven):
    task, catalogue = drafted({"task": name, "perturbations": [{"kind": "blur", "levels": [0, 1, 3, 5]}]})
    seen = Counter((image, t.level) for t in plan_pool(task, catalogue, [], random.Random(0)) for image in t.judged)
    counts = [seen[image, level] for image in range(240) for level in (0, 1, 3, 5)]
    assert max(abs(count - 2) for count in counts) <= most_uneven and counts.count(0) <= 0.02 * len(counts)


def test_a_small_set_gets_short_sessions_unless_the_length_was_chosen():
    lengths = [
        drafted({"task": "naming"} | keys, 4, 10)[0].trials_per_participant
        for keys in ({}, {"trials_per_participant": 100})
    ]
    assert lengths == [24, 100]  # 16 images are left for two attempts at practice
