import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.datasets.errors import InputError
from experiments.datasets.tables import parse_number, read_table, write_table

cells = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1).map(
    lambda text: f"x{text}x"
)


def rows_of(path, required=("image", "rt")):
    return [row for _, row in read_table(path, required)]


@given(
    rows=st.lists(st.tuples(cells, cells), max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "Results, day 2\n\n", "sep=;\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    header=st.sampled_from([["image", "rt"], [" IMAGE", "Rt "]]),
)
def test_every_way_of_saving_reads_alike(tmp_path, rows, delimiter, title, encoding, header):
    path = tmp_path / "table.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        file.write(title)
        writer = csv.writer(file, delimiter=delimiter)
        for row in [header, *rows]:
            writer.writerows([row, ["", ""]])
    assert rows_of(path) == [{"image": image, "rt": rt} for image, rt in rows]


@given(st.binary(max_size=200))
def test_any_bytes_give_rows_or_a_message(tmp_path, junk):
    (path := tmp_path / "table.csv").write_bytes(b"image,rt\n" + junk)
    try:
        assert all(row.keys() == {"image", "rt"} for row in rows_of(path))
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"image,rts\na,1\n", "no column 'rt'; the nearest known is 'rts'"),
        (b"image,rt\na,0,5\n", "line 2: 3 cells"),
        (b"image,rt,RT\n", "two columns"),
        (b"image,rt\n\xe9,1\n", "UTF-8"),
        (b'image,rt\n"a,1\nb,2\n', "quotation mark"),
    ],
)
def test_a_bad_table_names_its_fault(tmp_path, content, message):
    (path := tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        rows_of(path)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("0.5", 0.5),
        ("0,5", 0.5),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        ("5E-1", 0.5),
        ("NA", None),
    ],
)
def test_numbers(cell, number):
    assert parse_number(cell) == number


def test_written_text_never_becomes_a_formula(tmp_path):
    write_table(path := tmp_path / "out.csv", ["a", "b", "c"], [["=1+1", -0.5, 'x,"y"\nz']], simulated=True)
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [["a", "b", "c", "simulated"], ["'=1+1", "-0.5", 'x,"y"\nz', "true"]]
