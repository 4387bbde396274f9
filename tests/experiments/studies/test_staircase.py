import numpy as np
import pytest
from scipy.special import ndtr

from experiments.studies.adaptive.quest import Quest
from experiments.studies.adaptive.staircase import TRIALS_AT_ONE_LEVEL, threshold_of
from experiments.studies.endings import withdraw
from experiments.studies.export import export_study
from experiments.studies.performance import Sheet
from experiments.studies.simulation import simulate
from tests.support.studies import Person, make_study

BLUR = [{"kind": "blur", "levels": [0, 1, 2, 3, 4, 5, 6, 7, 8]}]
STAIRCASE = {"sampling": "staircase", "perturbations": BLUR, "trials_per_participant": 30, "judgments_per_stimulus": 3}


def climb(ladder, chance, seen, rng, trials=100):
    answers = []
    while len(answers) < trials:
        level = Quest(ladder, chance, answers).next_level()
        answers += [(level, rng.random() < chance + (0.98 - chance) * seen(level)) for _ in range(TRIALS_AT_ONE_LEVEL)]
    return Quest(ladder, chance, answers).threshold(), np.mean([right for _, right in answers])


@pytest.mark.parametrize("chance", [1 / 2, 1 / 16])
@pytest.mark.parametrize("kind", ["blur", "contrast"])
def test_known_thresholds_are_recovered_away_from_floor_and_ceiling(kind, chance):
    """The observers follow a Gaussian in blur, or a Weibull in contrast. The staircase assumes neither."""
    rng, errors, covered, accuracies = np.random.default_rng(0), [], [], []
    for place in rng.uniform(0.25, 0.75, 30):
        if kind == "blur":
            ladder, true, on_ladder = np.arange(13.0), 12 * place, lambda level: level / 12
            found, accuracy = climb(ladder, chance, lambda level, true=true: ndtr((true - level) / 1.5), rng)
        else:
            ladder, true, on_ladder = np.geomspace(1, 0.01, 13), 0.01**place, lambda level: np.log(level) / np.log(0.01)
            found, accuracy = climb(ladder, chance, lambda level, true=true: 1 - 0.5 ** ((level / true) ** 2), rng)
        errors.append(on_ladder(found.level) - place)
        covered.append((found.low or 0) <= true <= (found.high or np.inf))
        accuracies.append((accuracy - chance) / (1 - chance))
    assert abs(np.mean(errors)) < 0.025 and np.std(errors) < 0.06 and np.mean(covered) >= 0.85
    assert 0.3 < min(accuracies) < max(accuracies) < 0.85


def test_no_threshold_is_claimed_past_the_levels():
    rng = np.random.default_rng(0)
    assert [climb(np.arange(9.0), 0.5, lambda level, seen=seen: seen, rng)[0] for seen in (0, 1)] == [None, None]


@pytest.mark.django_db
def test_levels_follow_the_answers_and_a_reload_changes_none():
    study = make_study(catch_trials=2, repeat_trials=2, **STAIRCASE)
    for right, last_level in ((True, 8), (False, 0)):
        person = Person(study).consent()
        first = person.step["trials"]
        assert len(first) < 8 and person.step["total"] == 34
        person.send(person.answers(right)[:1])
        assert person.advance()["trials"] == first[1:]
        trials = person.finish(right=right).trials()
        levels = [trial.level for trial in trials if trial.role == "scored"]
        assert levels[:4] == [levels[0]] * 4 and 2 <= levels[0] <= 6 and levels[-1] == last_level
        assert all(trial.level == trials[trial.origin].level for trial in trials if trial.role == "repeat")
        assert not any(trial.perturbation for trial in trials if trial.role == "catch")
        withdraw(person.session)
        assert not any(trial.level for trial in person.session.trials())


@pytest.mark.django_db
def test_an_answer_to_a_trial_that_was_never_sent_counts_for_nothing():
    person = Person(make_study(**STAIRCASE)).consent()
    person.send([{"trial": person.step["trials"][0]["id"] + 9, "response": "same", "rt_ms": 900}])
    assert Sheet(person.finish()).outcomes[9].excluded == "answered before it was shown"


@pytest.mark.django_db
def test_the_dataset_has_each_persons_threshold_and_no_pooled_curve(glyphs):
    study = make_study(glyphs, simulated=4, task="naming", **STAIRCASE)
    simulate(study, 4)
    dataset = export_study(study)
    found = {trial["participant"]: trial["threshold"] for trial in dataset.trials()}
    thresholds = {session.pseudonym: threshold_of(Sheet(session)) for session in study.sessions.all()}
    assert found == {name: one and one.level for name, one in thresholds.items()} and any(found.values())
    assert not dataset.manifest.statistics.curves
