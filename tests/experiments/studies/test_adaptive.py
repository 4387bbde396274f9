"""Adaptive triplets and RT labels, and studies that stop themselves."""

import json
from collections import Counter
from decimal import Decimal
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.timed_trials import TimedTrials
from experiments.datasets.triplets import read_triplets
from experiments.studies import endings
from experiments.studies.adaptive import steering
from experiments.studies.adaptive.embedding import Embedding, leading_components, pairs_of
from experiments.studies.adaptive.holdout import is_held_out
from experiments.studies.adaptive.rt_labels import Doubts, Offers
from experiments.studies.adaptive.triplets import TripletSampler, random_triplets
from experiments.studies.export import export_study, procedure_of
from experiments.studies.models import Payment, Steering
from experiments.studies.simulation import simulate
from experiments.studies.standing import standing_of
from experiments.studies.tasks import parse_design
from tests.support.studies import Person, imaginary_stimuli, make_study
from training.engine.features import features_of_images
from training.runs import starting_features

ADAPTIVE = {"sampling": "adaptive", "start_from": "", "trials_per_participant": 40, "judgments_per_stimulus": 45}


def answers_on_a_line(triplets, rng, anchored=True):
    """Stimulus n lies at n."""
    pairs = pairs_of(triplets, anchored)
    distances = np.abs(pairs[..., 0] - pairs[..., 1])
    return (distances * rng.lognormal(0, 0.25, distances.shape)).argmin(axis=1)


@given(st.integers(3, 50), st.integers(0, 2**31 - 1), st.floats(0.05, 0.5))
def test_random_triplets_are_of_three_stimuli_and_held_out_in_any_order(count, seed, share):
    triplets = random_triplets(count, 50, np.random.default_rng(seed))
    assert all(len(set(row)) == 3 for row in triplets.tolist()) and triplets.max() < count
    assert len({is_held_out(triplets[:, order], share, seed).tobytes() for order in permutations(range(3))}) == 1


def test_the_random_share_has_its_size_for_every_stimulus():
    every = np.array(list(combinations(range(60), 3)))
    held_out = np.bincount(every[is_held_out(every, 0.1, 0)].ravel()) / np.bincount(every.ravel())
    assert 0.075 < held_out.min() < held_out.max() < 0.125


@pytest.mark.parametrize("anchored", [True, False])
def test_the_slope_is_that_of_the_likelihood(anchored):
    rng = np.random.default_rng(0)
    embedding = Embedding.blank(rng.normal(size=(6, 2)), rng)
    embedding.means, embedding.log_spreads[:] = rng.normal(0, 0.4, embedding.means.shape), -30
    pairs, answers = pairs_of(random_triplets(6, 40, rng), anchored), rng.integers(3 - anchored, size=40)

    def bound():
        return np.log(embedding.chances(pairs)[np.arange(40), answers]).sum() - np.log(embedding._priors()).sum() / 2

    slope, before = embedding._slope(pairs, answers, 40, rng, is_loose=False), bound()
    for at in range(0, embedding.means.size, 5):
        embedding.means.flat[at] += 1e-7
        assert (bound() - before) / 1e-7 == pytest.approx(slope[at], abs=1e-3)
        embedding.means.flat[at] -= 1e-7


@pytest.mark.parametrize("anchored", [True, False])
def test_the_embedding_finds_a_line_and_asks_about_near_ties(anchored):
    rng, sampler = np.random.default_rng(0), TripletSampler(np.zeros((20, 0)), anchored, 0.1, 0)
    asked, fresh = random_triplets(20, 500, rng), random_triplets(20, 2000, rng)
    sampler.learn(asked, answers_on_a_line(asked, rng, anchored))
    chosen = sampler.choose(500)
    on_random, on_chosen = (sampler.accuracy(some, answers_on_a_line(some, rng, anchored)) for some in (fresh, chosen))
    assert on_random > 0.8 and on_chosen < on_random - 0.1 and not is_held_out(chosen, 0.1, 0).any()


def test_features_help_when_they_are_right_and_do_little_harm_when_they_are_not():
    rng, line = np.random.default_rng(0), np.linspace(0, 2, 40)[:, None]
    asked, fresh = random_triplets(40, 200, rng), random_triplets(40, 5000, rng)
    answers, truth = answers_on_a_line(asked, rng), answers_on_a_line(fresh, rng)

    def accuracy(features):
        (sampler := TripletSampler(features, True, 0.1, 0)).learn(asked, answers)
        return sampler.accuracy(fresh, truth)

    right, useless = (
        leading_components(one) for one in (np.hstack([np.cos(line), np.sin(line)]), rng.normal(size=(40, 30)))
    )
    without = accuracy(np.zeros((40, 0)))
    assert accuracy(right) > without + 0.03 and accuracy(useless) > without - 0.04


def marks(person):
    return Counter(trial.sampling for trial in person.session.trials() if trial.role == "scored")


@pytest.mark.django_db
def test_serving_falls_back_to_random_and_steering_touches_only_free_trials():
    study = make_study(stimuli=imaginary_stimuli(3, 8), task="anchored-triplet", random_share=0.2, **ADAPTIVE)
    assert study.max_active_sessions == 2
    first, at_work = Person(study).consent(), Person(study).consent()
    assert marks(first).keys() == {"random", "fallback"}
    shown = at_work.session.trials()
    endings.overrule(first.finish(), True, "always the first option, which the rules would exclude")
    steering.steer_changed()
    assert marks(Person(study).consent()).keys() == {"random", "adaptive"}
    assert [trial.images for trial in at_work.session.trials()] == [row.trial[0] for row in leased(at_work, shown)]
    assert len(Steering.objects.get().map) == 24

    endings.withdraw(first.session)
    steering.steer_changed()
    assert Steering.objects.get().map == []  # nothing is left of what the person gave


def leased(person, trials):
    rows = person.session.held_trials.in_bulk()
    return [rows[trial.origin] for trial in trials]


@pytest.mark.django_db
def test_only_the_random_share_is_tested_on(glyphs):
    study = make_study(glyphs, task="triplet", simulated=40, repeat_trials=2, **ADAPTIVE)
    simulate(study, 40)
    assert standing_of(study).quota_met
    (_, early, _), *_, (_, late, _) = Steering.objects.get().history
    assert late > max(early, 0.5)
    dataset = export_study(study)
    counted = [trial for trial in dataset.trials() if not trial["excluded"]]
    splits = Counter((trial["sampling"], trial["split"]) for trial in counted)
    assert splits.keys() == {("random", "test"), ("adaptive", "train"), ("fallback", "train")}
    assert 0.07 < splits["random", "test"] / len(counted) < 0.13 and splits["fallback", "train"] < 0.15 * len(counted)
    triplets = read_triplets(dataset)
    assert triplets.votes[triplets.rows("test")].sum() == splits["random", "test"]
    assert not any(trial["sampling"] == "adaptive" for trial in dataset.trials() if trial["role"] == "repeat")


@pytest.mark.django_db
def test_a_study_takes_a_models_features_or_goes_on_without(glyphs, monkeypatch):
    def untrained(module, model, out, given):
        np.save(out, features_of_images(model, json.loads(given), pretrained=False))

    lacking = make_study(glyphs, task="triplet", **ADAPTIVE | {"start_from": "resnet81"})
    starting_features.give_wanted_features()
    assert "timm has no model 'resnet81'" in Steering.objects.get().features_error
    assert not any("resnet81" in note for note in procedure_of(lacking))
    with pytest.raises(InputError, match="start_from: timm has no model"):
        starting_features.check_starting_model("resnet81")
    monkeypatch.setattr(starting_features, "ask_engine", untrained)  # the hub is an outside service
    study = make_study(glyphs, task="triplet", **ADAPTIVE | {"start_from": "test_resnet"})
    steering.steer_changed()
    starting_features.give_wanted_features()
    steering.steer_changed()
    assert "adaptive" in marks(Person(study).consent()) and "fallback" in marks(Person(lacking).consent())
    assert any("features of test_resnet" in note for note in procedure_of(study))


def test_judgments_go_to_the_stimuli_that_have_few_or_scatter():
    rng, judged = np.random.default_rng(0), np.repeat(np.arange(30), [1] + [12] * 29).astype(np.int32)
    rts = np.exp(6.5 + rng.normal(0, 0.2, 30)[judged] * (judged > 1) + rng.normal(0, np.where(judged == 1, 0.8, 0.15)))
    ones = np.ones(len(judged), np.int32)
    doubts = Doubts(TimedTrials(judged, ones, np.arange(len(judged), dtype=np.int32) % 12, ones - 1, rts), 31)
    offers = Offers(doubts, [[at] for at in range(31)])
    assert {offers.take() for _ in range(3)} == {0, 1, 30}


@pytest.mark.django_db
@pytest.mark.parametrize("task", ["2afc", "naming", "matching", "transcription"])
def test_an_adaptive_study_stays_balanced_and_stops_at_its_target(task):
    levels = [{"kind": "blur", "levels": [0, 2]}]
    design = {
        "sampling": "adaptive",
        "trials_per_participant": 40,
        "judgments_per_stimulus": 60,
        "max_active_sessions": 3,
    }
    study = make_study(
        stimuli=imaginary_stimuli(4, 30),
        task=task,
        simulated=180,
        perturbations=levels,
        target_reliability=0.7,
        **design,
        **{"candidates": 2} if task == "matching" else {},
    )
    simulate(study, 180)
    study.refresh_from_db()
    standing = standing_of(study)
    assert "reliability of 0.7" in standing.stopped
    assert standing.has_enough and not standing.quota_met and not standing.people_needed
    trials = study.sessions.filter(included=True).last().trials()
    assert {trial.sampling for trial in trials} == {"adaptive"}
    assert len({tuple(sorted(trial.judged)) for trial in trials}) >= 0.9 * len(trials)
    assert 15 <= sum(trial.level == 2 for trial in trials) <= 25


@pytest.mark.django_db
def test_a_budget_admits_only_whom_it_can_pay_and_needs_no_worker(admin_client):
    study = make_study(reward=1.1, budget=3.3)
    done, quitter, _ = (Person(study).consent() for _ in range(3))
    assert Person(study).consent().step["status"] == "full" and not standing_of(study).stopped
    endings.leave(quitter.session, "quit")
    for person in (done, _, Person(study).consent()):
        person.finish()
    assert sum(payment.amount for payment in Payment.objects.all()) == Decimal("3.30")
    assert standing_of(study).stopped == "Its budget is spent." and Person(study).consent().step["status"] == "full"
    admin_client.post(f"/dashboard/studies/{study.pk}/", {"do": "go_on"})
    assert Person(study).consent().step["step"] == "trials"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budget": 10}, "budget needs a reward"),
        ({"sampling": "adaptive", "conditions": [{"name": "a"}]}, "a study for each"),
        ({"sampling": "staircase"}, "needs one perturbation"),
        ({"sampling": "staircase", "task": "triplet"}, "right or wrong"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        parse_design({"task": "2afc"} | keys)
