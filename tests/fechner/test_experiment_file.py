import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.datasets.errors import InputError
from experiments.datasets.sections import read_file
from fechner.experiment.schema import Experiment
from tests.support.experiments import RESPONSES, STUDY, TRAIN, write_experiment


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ([STUDY, TRAIN, "epoch = 3"], "train: unknown key 'epoch'; the nearest known is 'epochs'"),
        ([STUDY, "[trian]"], "unknown key 'trian'; the nearest known is 'train'"),
        ([STUDY, TRAIN, "arms = ['control', 'psy']"], "train.arms[1]: unknown arm 'psy'; the nearest known is 'psi'"),
        ([STUDY, TRAIN, "arms = ['psi', 'psi']"], "train.arms: 'psi' is listed twice"),
        ([STUDY, TRAIN, "batch_size = '32'"], "train.batch_size: input should be a valid integer"),
        ([STUDY, "[train]\nmodels = ['local-dir:/etc']"], "train.models[0]: 'local-dir:/etc' is not a model's name"),
        (["[study]\ntask = '2AFC'"], "study: unknown task '2AFC'; the nearest known is '2afc'"),
        (["[study]"], "study: needs the key 'task'"),
        ([STUDY, "[[study.perturbations]]\nkind = 'blur'"], "study.perturbations[0].levels: this key is required"),
        ([STUDY, "[study.perturbations]\nkind = 'blur'"], "double brackets, [[study.perturbations]]"),
        ([RESPONSES.replace("trials.csv", "gone.csv")], "responses.file: 'gone.csv' does not exist"),
        ([RESPONSES, "rt_max_ms = 3"], "responses.rt_max_ms: input should be greater than or equal to 100"),
        ([RESPONSES, "columns = { subject = 'x' }"], "responses.columns: unknown key 'subject'"),
        ([STUDY, RESPONSES], "either [study]"),
        ([STUDY, "[[transfer]]\nname = 'x'\nimages = '.'"], "needs a [train]"),
        ([STUDY, TRAIN, "mode = 'head'\n[[transfer]]\nname = 'x'\nimages = '.'"], "could not differ between arms"),
        ([STUDY, TRAIN, "[[transfer]]\nname = '../x'\nimages = '.'"], "transfer[0].name"),
        ([STUDY, TRAIN, "[[transfer]]\nname = 'source'\nimages = '.'"], "a name of its own"),
        (["[study"], "cannot be parsed"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_key(tmp_path, glyphs, sections, message):
    with pytest.raises(InputError) as refusal:
        read_file(write_experiment(tmp_path, glyphs, *sections), Experiment)
    assert message in str(refusal.value) and "\n" not in str(refusal.value)


@given(
    section=st.sampled_from([STUDY, RESPONSES, STUDY + TRAIN]),
    key=st.sampled_from(
        ["quality", "wording", "exits", "conditions", "trial_list", "where", "columns", "arms", "answer_keys"]
    ),
    value=st.sampled_from(
        [
            "1",
            "nan",
            "true",
            "''",
            '"\\u0000"',
            "'~nobody-here/x'",
            "[]",
            "[[1]]",
            "{}",
            "{a = {}}",
            "{accuracy = 3}",
            "2027-01-02",
        ]
    ),
)
def test_no_value_crashes_the_reader(tmp_path, glyphs, section, key, value):
    try:
        assert read_file(write_experiment(tmp_path, glyphs, section, f"{key} = {value}"), Experiment).name == "glyphs"
    except InputError as error:
        assert key in str(error) and "\n" not in str(error)
