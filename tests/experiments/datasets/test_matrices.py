import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from openpyxl import Workbook
from scipy.io import savemat

from experiments.datasets.errors import InputError
from experiments.datasets.matrices import read_matrix, rows_of_stimuli
from experiments.datasets.records import Stimulus

VALUES = np.array([[0, 0.5, 2], [0.5, 0, 1.25], [2, 1.25, 0]])


@given(
    arrays(float, st.tuples(st.integers(2, 5), st.integers(2, 5)), elements=st.floats(-1e6, 1e6)),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["", "header", "names", "both"]),
    st.sampled_from(["", "Distances\n\n"]),
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path_factory, values, separators, labels, title):
    (delimiter, decimal), names = separators, [f"{at}a.png" for at in range(len(values))]
    rows = [[repr(value).replace(".", decimal) for value in row] for row in values.tolist()]
    header = [f"site{at}" for at in range(values.shape[1])]
    if labels in ("names", "both"):
        rows, header = [[name, *row] for name, row in zip(names, rows, strict=True)], ["image", *header]
    rows = [header] * (labels in ("header", "both")) + rows
    (path := tmp_path_factory.mktemp("table") / "m.csv").write_text(
        title + "".join(delimiter.join(row) + "\r\n" for row in rows) + "\n", encoding="utf-8-sig"
    )
    found = read_matrix(path)
    assert np.array_equal(found.values, values) and found.names == names * (labels in ("names", "both"))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",0,1,2\n0,0,0.5,2\n1,0.5,0,1.25\n2,2,1.25,0\n", ["0", "1", "2"]),  # pandas
        ("0,1,2\n0.0,0.5,2.0\n0.5,0.0,1.25\n2.0,1.25,0.0\n", []),  # pandas, without its index
        ('"","V1","V2","V3"\n"1",0,0.5,2\n"2",0.5,0,1.25\n"3",2,1.25,0\n', ["1", "2", "3"]),  # R
        (",c,a,b\na,2,0,0.5\nb,1.25,0.5,0\nc,0,2,1.25\n", ["a", "b", "c"]),  # columns in another order
        (",0,0.5,2,\n,0.5,0,1.25,\n,2,1.25,0,\n", []),
    ],
)
def test_the_tables_of_other_programs(tmp_path, text, names):
    (tmp_path / "m.csv").write_text(text)
    found = read_matrix(tmp_path / "m.csv")
    assert np.array_equal(found.values, VALUES) and found.names == names


def test_an_empty_diagonal_and_stimuli_named_by_numbers(tmp_path):
    (tmp_path / "m.csv").write_text(",7,2\n7,,3\n2,3,\n")
    assert np.nan_to_num(read_matrix(tmp_path / "m.csv").values).tolist() == [[0, 7, 2], [7, 0, 3], [2, 3, 0]]
    (tmp_path / "m.csv").write_text(",07,03\n07,0,3\n03,3,0\n")
    assert read_matrix(tmp_path / "m.csv").names == ["07", "03"]


def test_arrays_and_workbooks(tmp_path):
    np.save(tmp_path / "m.npy", VALUES)
    np.savez(tmp_path / "m.npz", it=VALUES)
    savemat(tmp_path / "m.mat", {"it": VALUES})
    workbook = Workbook()
    for row in [["Distances"], [None, *"abc"], *([name, *row] for name, row in zip("abc", VALUES, strict=True))]:
        workbook.active.append(row)
    workbook.save(tmp_path / "m.xlsx")
    assert [read_matrix(path).values.tolist() for path in tmp_path.iterdir()] == [VALUES.tolist()] * 4


def test_what_cannot_be_read_is_named(tmp_path):
    np.savez(tmp_path / "two.npz", human=VALUES, monkey=VALUES)
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "typo.csv").write_text("0,1\n1,o\n")
    for name in ("text.npy", "text.npz", "text.mat", "text.csv"):
        (tmp_path / name).write_text("no numbers here")
        with pytest.raises(InputError, match=name):
            read_matrix(tmp_path / name)
    for name, key, message in [
        ("two.npz", None, "'human', 'monkey'; choose one"),
        ("two.npz", "Human", "nearest known is 'human'"),
        ("objects.npy", None, "cannot be read"),
        ("typo.csv", None, "line 2: 'o' is not a number"),
    ]:
        with pytest.raises(InputError, match=message):
            read_matrix(tmp_path / name, key)


def test_rows_meet_stimuli_by_name_or_by_an_order_that_is_beyond_doubt(tmp_path):
    def rows(images, count, names=(), order=None):
        stimuli = [Stimulus(image, "stored.png") for image in images]
        return rows_of_stimuli(tmp_path / "m.csv", count, names, order, stimuli).tolist()

    assert rows(["02.png", "01.png", "10.png"], 3) == [1, 0, 2]
    assert rows(["a/1.png", "a/10.png"], 3, ["10", "other", "1.PNG"]) == [2, 0]
    assert rows(["1.png", "10.png", "2.png"], 3, ["1", "2", "10"]) == [0, 2, 1]
    (order := tmp_path / "order.txt").write_text("2.png\n10.png\n1.png\n")
    assert rows(["1.png", "10.png", "2.png"], 3, order=order) == [2, 1, 0]
    for arguments, message in [
        ((["1.png", "10.png", "2.png"], 3), "programs disagree on whether '10.png' or '2.png'"),
        ((["a.png", "b.png"], 3), "values for 3 stimuli, but there are 2"),
        ((["a.png", "b.png"], 2, ["a", "c"]), "no row for 'b.png'"),
        ((["a.png", "b.png"], 2, ["a", "a.png"]), "listed twice"),
        ((["1.png", "2.png"], 2, (), order), "lists 3"),
    ]:
        with pytest.raises(InputError, match=message):
            rows(*arguments)
