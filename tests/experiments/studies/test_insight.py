import pytest

from experiments.studies import endings, insight
from experiments.studies.export import export_study
from experiments.studies.insight import ask_for_insight, refresh_wanted
from experiments.studies.models import Insight, Study
from experiments.studies.performance import Sheet
from experiments.studies.simulation import simulate
from experiments.studies.standing import standing_of
from tests.support.studies import Person, make_study

pytestmark = pytest.mark.django_db
DESIGN = {
    "task": "2afc",
    "trials_per_participant": 60,
    "judgments_per_stimulus": 30,
    "perturbations": [{"kind": "blur", "levels": [0, 3, 9]}],
    "simulation": {"careless": 0.3, "dropout": 0.1},
}


def current(study):
    ask_for_insight(Study.objects.get(pk=study.pk))
    refresh_wanted()
    return Insight.objects.get(study=study)


def test_the_figures_are_those_of_an_export_as_sessions_come_and_go(glyphs):
    study = make_study(glyphs, simulated=1, base=DESIGN)

    def assert_as_exported():
        found, dataset = current(study), export_study(Study.objects.get())
        statistics = dataset.manifest.statistics.model_dump()
        assert {key: found.summary[key] for key in statistics} == statistics
        judged = {at: (s.judgments, s.accuracy, s.rt_ms) for at, s in enumerate(dataset.stimuli) if s.judgments}
        assert {row[0]: tuple(row[1:]) for row in found.ranking} == judged
        assert [row[2] for row in found.ranking] == sorted(row[2] for row in found.ranking)
        assert sum(found.summary["coverage"]["counts"]) == 80
        assert sum(found.summary["rts"]["counts"]) == sum(not trial["excluded"] for trial in dataset.trials())

    for people in (6, 12):
        simulate(study, people)
        assert_as_exported()
    first, second, *_ = study.sessions.filter(included=True)
    endings.overrule(first, False, "a test")
    endings.withdraw(second)
    assert_as_exported()


def test_each_threshold_lists_whom_the_real_rule_would_remove_or_let_in(glyphs):
    study = make_study(glyphs, simulated=1, base=DESIGN, quality={"accuracy": {"alpha": 1e-8}})
    simulate(study, 25)
    performances = {session: Sheet(session).performance() for session in study.sessions.filter(status="complete")}
    removed = restored = 0
    for ladder in current(study).thresholds:
        for step in ladder["steps"]:
            rule = getattr(study.task.quality, ladder["rule"]).with_threshold(ladder["key"], step["value"])
            quality = study.task.quality.model_copy(update={ladder["rule"]: rule})
            passes = {session: not quality.flags(performance) for session, performance in performances.items()}
            assert set(step["removes"]) == {s.pk for s in passes if s.included and not passes[s]}
            assert set(step["restores"]) == {s.pk for s in passes if passes[s] and not s.included}
            removed, restored = removed + len(step["removes"]), restored + len(step["restores"])
    assert removed and restored


def test_a_costly_summary_waits_only_while_somebody_answers(monkeypatch):
    monkeypatch.setattr(insight, "SHARE_OF_TIME", 1e-9)
    study = make_study()
    first, second, third = (Person(study, name).consent() for name in "abc")
    first.finish()
    made_at = current(study).made_at
    second.finish()
    assert current(study).made_at == made_at
    third.finish()
    assert current(study).made_at > made_at


def test_hourly_pay_is_by_the_median_session():
    study = make_study(reward=1.5)
    Person(study).consent().finish()  # in ten minutes
    assert current(study).summary["hourly"] == pytest.approx(9, rel=0.01)


def test_an_earlier_standing_is_reused_only_while_nothing_has_changed(django_assert_max_num_queries):
    study = make_study()
    person, earlier = Person(study).consent(), None
    for change in (
        lambda: None,
        person.finish,
        Person(study).consent,
        lambda: endings.overrule(person.session, False, "x"),
    ):
        change()
        study.refresh_from_db()
        earlier = standing_of(study, earlier)
        assert earlier == standing_of(study)
    with django_assert_max_num_queries(3):
        standing_of(study, earlier)
