import statistics

import pytest

from experiments.datasets.errors import InputError
from experiments.datasets.responses import ResponsesSection, read_responses
from experiments.datasets.stimuli import StimuliSection, read_stimuli
from tests.support.studies import imaginary_stimuli

HEADER = "participant,image,response,rt\n"


@pytest.fixture
def read(tmp_path):
    def parse(text, rt_unit="ms", **keys):
        (path := tmp_path / "trials.csv").write_text(text)
        return read_responses(
            ResponsesSection(file=path, task="naming", rt_unit=rt_unit, **keys), imaginary_stimuli(2, 2)
        )

    return parse


def test_answers_are_scored_and_people_renamed(read):
    _, table = read(HEADER + "5f3a,c0/0.png,C0,800\n5f3a,c1/0.png,c0,900\n9b1c,c1/0.png,NA,\n9b1c,c0/1.png,c0,20\n")
    assert [(t.participant, t.response, t.correct, t.rt_ms, t.excluded) for t in table.trials] == [
        ("p0001", "c0", True, 800, ""),
        ("p0001", "c0", False, 900, ""),
        ("p0002", "", False, None, ""),
        ("p0002", "c0", True, 20, "too fast"),
    ]


def test_columns_are_mapped_and_rows_filtered(read):
    text = "Exp;Day;Subj;Image;Response;RT;Split\nA;1,0;s;c0/0.png;c0;0,857;Test\nb;1;s;other.png;c0;1;\n"
    stimuli, table = read(text, "s", where={"exp": "a", "day": 1}, columns={"participant": "subj"})
    assert [trial.rt_ms for trial in table.trials] == [857]
    assert stimuli[0].split == "test"


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ("p,c0/0.png,c0,0.8", {}, "rt_unit: with 'ms', the median RT"),
        ("p,c0/0.png,c0,800", {"rt_unit": "s"}, "rt_unit: with 's'"),
        ('p,c0/0.png,c0,800\np,c0/1.png,c0,700\np,c1/0.png,c0,"1,250"', {}, "line 4: the RT '1,250' may hold"),
        ("p,c0/0.png,c0,slow", {}, "line 2: the RT 'slow' is not a number"),
        ("p,c9/7.png,c0,800", {}, "line 2: there is no image"),
        ("p,c0/0.png,7,800", {}, "no answer names a class"),
        ("ann,c0/0.png,c0,800", {"where": {"participant": "anne"}}, "the nearest known is 'ann'"),
    ],
)
def test_doubtful_tables_are_refused(read, rows, keys, message):
    with pytest.raises(InputError, match=message):
        read(HEADER + rows, **keys)


def test_real_trials_match_their_published_summary(real_data, tmp_path):
    folder = real_data / "geirhos-rt"
    section = ResponsesSection(
        file=folder / "trials.csv",
        task="naming",
        rt_unit="s",
        where={"experiment": "silhouettes"},
        columns={"participant": "subj", "response": "object_response"},
    )
    _, table = read_responses(section, read_stimuli(StimuliSection(images=folder / "silhouettes.zip"), tmp_path))
    assert (len(table.trials), sum(not trial.response for trial in table.trials)) == (1600, 22)
    assert statistics.fmean(trial.correct for trial in table.trials) == pytest.approx(0.753, abs=0.0005)
    assert statistics.median(trial.rt_ms for trial in table.trials if trial.rt_ms) == pytest.approx(861, abs=0.5)
