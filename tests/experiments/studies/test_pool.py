import csv
import random
from collections import Counter

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.datasets.errors import InputError
from experiments.datasets.folder import TRIALS_CSV
from experiments.studies import endings, pool
from experiments.studies.export import export_study, procedure_of
from experiments.studies.models import Session
from experiments.studies.performance import Sheet
from experiments.studies.standing import standing_of
from tests.support.crowd import run_crowd, usable_judgments
from tests.support.studies import Person, age, imaginary_stimuli, make_study

pytestmark = pytest.mark.django_db


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["join", "finish", "rush", "idle", "quit", "withdraw", "exclude", "include"]),
            st.integers(0, 5),
        )
    )
)
def test_whatever_people_do_the_quota_ends_up_filled_with_usable_answers(actions):
    with transaction.atomic():
        study = make_study(
            task="naming", stimuli=imaginary_stimuli(2, 5), judgments_per_stimulus=2, trials_per_participant=4
        )
        people = []
        for action, who in actions:
            if action == "join" or not people:
                people += [person for person in [Person(study).consent()] if "token" in person.step]
                continue
            person = people[who % len(people)]
            if action in ("finish", "rush"):
                person.advance()
                person.finish(**({"rt_ms": 50} if action == "rush" else {}))
            elif action == "idle":
                age(person.session, hours=1)
            elif action == "quit":
                endings.leave(person.session, Session.Status.QUIT)
            elif action == "withdraw":
                endings.withdraw(person.session)
            elif person.session.status == "complete" and all(o.usable for o in Sheet(person.session).outcomes.values()):
                endings.overrule(person.session, action == "include", "test")
            assert standing_of(study).filled <= usable_judgments(study).total()

        for person in people:
            age(person.session, hours=1)
        while "token" in (person := Person(study).consent()).step:
            person.finish()
        assert standing_of(study).quota_met
        assert all(usable_judgments(study)["", image] >= 2 for image in range(10))
        transaction.set_rollback(True)


def test_failure_22_every_cell_fills_despite_drop_outs_and_careless_people():
    conditions = [{"name": "open"}, {"name": "hurried", "deadline_ms": 1500}]
    study = make_study(
        base={"task": "2afc"},
        stimuli=imaginary_stimuli(30, 20),
        judgments_per_stimulus=18,
        conditions=conditions,
        simulated=1,
    )
    crowd = run_crowd(study, dropout=0.3, careless=0.15, rng=random.Random(0))
    usable = usable_judgments(study)
    assert len(usable) == 2 * 600 and min(usable.values()) >= 18
    assert usable.total() < 1.1 * 2 * 600 * 18
    assert crowd.dropped > 20 and crowd.careless > 8


def test_unusable_answers_are_asked_again_but_not_for_ever():
    study = make_study(task="naming", stimuli=imaginary_stimuli(2, 3), judgments_per_stimulus=1)
    for _ in range(pool.MAX_MISSES):
        assert not standing_of(study).quota_met
        person = Person(study).consent()
        answers = person.answers()
        for answer, trial in zip(answers, person.session.trials(), strict=True):
            answer["rt_ms"] = 60_000 if trial.images == [0] else answer["rt_ms"]
        person.send(answers)
        age(person.session, minutes=5)
        assert person.advance()["status"] == "complete"
    standing = standing_of(study)
    assert standing.quota_met and standing.given_up == 1 and standing.filled == 5


def test_overruling_moves_trials_but_neither_answers_nor_pay():
    person = Person(study := make_study(catch_trials=4, reward=2)).consent()
    session = person.finish(right=False)
    assert ([flag["rule"] for flag in session.flags], session.included, standing_of(study).filled) == (
        ["catch_trials"],
        False,
        0,
    )
    assert person.step["code"] == study.codes["complete"]
    for decision, filled in ((True, 6), (None, 0)):
        endings.overrule(session, decision, "checked")
        assert (standing_of(study).filled, session.responses.count(), person.session.payment.amount) == (filled, 10, 2)


def test_conditions_are_balanced_and_differ():
    study = make_study(
        conditions=[{"name": "plain"}, {"name": "brief", "exposure_ms": 50, "wording": {"prompt": "Quick!"}}]
    )
    steps = [Person(study).consent().step for _ in range(6)]
    assert Counter((step["settings"]["exposure_ms"], step["wording"].get("prompt")) for step in steps) == {
        (0, None): 3,
        (50, "Quick!"): 3,
    }


def test_a_trial_list_is_run_as_written(glyphs, tmp_path):
    (listed := tmp_path / "list.csv").write_text(
        "Left;Right;Perturbation;Level\nglyph-01/01.png;glyph-01/02.png;Blur;1,5\nglyph-01/01.png;glyph-02/01.png;;\n"
    )
    study = make_study(glyphs, trial_list=listed, trials_per_participant=2, judgments_per_stimulus=1)
    Person(study).consent().finish()
    with (export_study(study).folder / TRIALS_CSV).open() as file:
        rows = {(row["right"], row["expected"], row["perturbation"], row["level"]) for row in csv.DictReader(file)}
    assert rows == {("glyph-01/02.png", "same", "blur", "1.5"), ("glyph-02/01.png", "different", "", "")}
    assert standing_of(study).quota_met

    listed.write_text("left,right,perturbation,level\nglyph-01/01.png,glyph-01/02.png,fog,1\n")
    with pytest.raises(InputError, match="line 2: kind"):
        make_study(glyphs, trial_list=listed)
    assert "researcher's list, which had blur at" in " ".join(procedure_of(study))
