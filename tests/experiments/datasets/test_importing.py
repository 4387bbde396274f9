import csv
import json
import shutil
import zipfile

import pyarrow as pa
import pytest
from openpyxl import Workbook
from pyarrow import parquet

from experiments.datasets.errors import InputError
from experiments.datasets.importing.recipe import read_responses
from experiments.datasets.importing.section import ResponsesSection
from tests.support.importing import imported
from tests.support.studies import imaginary_stimuli

HEADER = "participant,image,response,rt\n"


@pytest.fixture
def read(tmp_path):
    def parse(text, task="naming", rt_unit="ms", name="trials.csv", **keys):
        (path := tmp_path / name).write_text(text)
        return read_responses(ResponsesSection(file=path, task=task, rt_unit=rt_unit, **keys), imaginary_stimuli(3, 2))

    return parse


def test_answers_are_scored_and_people_renamed(read):
    table = read(HEADER + "5f3a,c0/0.png,C0,800\n5f3a,c1/0.png,c0,900\n9b1c,c1/0.png,NA,\n9b1c,c0/1.png,c0,20\n").table
    assert [(t.participant, t.response, t.correct, t.rt_ms, t.excluded) for t in table.trials] == [
        ("p0001", "c0", True, 800, ""),
        ("p0001", "c0", False, 900, ""),
        ("p0002", "", False, None, ""),
        ("p0002", "c0", True, 20, "too fast"),
    ]


def test_one_long_pause_does_not_make_thousands_separators_pass_for_decimals(read):
    def trials(*rts):
        return read(HEADER + "".join(f'p,c0/0.png,c0,"{rt}"\n' for rt in rts)).table.trials

    with pytest.raises(InputError, match="'1,250' may hold"):
        trials("700", "800", "900", "1,250", "123,456")
    assert trials("700,125", "800,250", "900,375", "1,250")[-1].rt_ms == 1.25


def test_every_row_is_a_trial_or_is_reported(read):
    text = "Exp;Day;Subj;Image;Response;RT;Split\nA;1,0;s;c0/0.png;c0;0,857;Test\n"
    text += "b;1;s;x.png;c0;1;\nb;2;s;x.png;c0;1;\na;1;s;;;;\n"
    result = read(text, rt_unit="s", where={"exp": "a", "day": 1})
    assert [trial.rt_ms for trial in result.table.trials] == [857] and result.stimuli[0].split == "test"
    assert result.unused.runs == [
        ["trials.csv", 3, 4, "left out by `where`"],
        ["trials.csv", 5, 5, "shows no stimuli of this task"],
    ]
    assert "participant = Subj" in result.mappings[0]


@pytest.mark.parametrize(
    ("task", "text", "keys", "expected"),
    [
        (
            "2afc",
            "left,right,response\nc0/0.png,c0/1.png,F\nc0/0.png,c1/0.png,f",
            {"answers": {"f": "same"}},
            [("same", "same", 1), ("different", "same", 0)],
        ),
        ("triplet", "first,second,odd\nc0/0.png,c0/1.png,c1/0.png", {}, [("", "3", None)]),
        (
            "triplet",
            "image1,image2,image3,choice\nc0/0.png,c0/1.png,c1/0.png,0\nc0/0.png,c0/1.png,c1/0.png,2",
            {},
            [("", "1", None), ("", "3", None)],
        ),
        ("triplet", "first,second,third,response\nc0/0.png,c0/1.png,c1/0.png,2", {"index_base": 1}, [("", "2", None)]),
        (
            "anchored-triplet",
            "reference,left,right,response\nc0/0.png,c0/1.png,c1/0.png,Right\nc0/0.png,c0/1.png,c1/0.png,c0/1.png",
            {},
            [("", "2", None), ("", "1", None)],
        ),
        (
            "matching",
            "reference,candidate1,candidate2,response\nc0/0.png,c1/0.png,c0/1.png,2\nc0/0.png,c1/0.png,c2/0.png,None",
            {},
            [("2", "2", 1), ("none", "none", 1)],
        ),
        (
            "transcription",
            "image,response\nc0/0.png,line 0 of page X\nc0/1.png,NA",
            {},
            [("line 0 of page 0", "line 0 of page X", 15 / 16), ("line 0 of page 1", "NA", 0)],
        ),
    ],
)
def test_every_task(read, task, text, keys, expected):
    assert [(t.expected, t.response, t.correct) for t in read(text, task, None, **keys).table.trials] == expected


TRIPLET = "first,second,third,response\nc0/0.png,c0/1.png,c1/0.png,"


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (HEADER + "p,c0/0.png,c0,0.8", {}, "rt_unit: with 'ms', the median RT"),
        (HEADER + "p,c0/0.png,c0,800", {"rt_unit": "s"}, "rt_unit: with 's'"),
        (HEADER + "p,c0/0.png,c0,800", {"rt_unit": None}, "say whether 'rt' in .* is in 's' or 'ms'"),
        (HEADER + 'p,c0/0.png,c0,800\np,c0/1.png,c0,700\np,c1/0.png,c0,"1,250"', {}, "line 4: the RT '1,250' may hold"),
        (HEADER + "p,c0/0.png,c0,slow", {}, "line 2: the RT 'slow' is not a number"),
        (HEADER + "p,c9/7.png,c0,800", {}, "line 2: there is no image"),
        (HEADER + "p,c0/0.png,7,800", {}, "most answers name no class"),
        (HEADER + "p,c0/0.png,c0,800", {"rt_max_ms": 500}, "1 of 1 RTs lie outside"),
        (HEADER + "p,c0/0.png,c0,800\n" * 2, {}, "there twice"),
        (HEADER + "ann,c0/0.png,c0,800", {"where": {"participant": "anne"}}, "the nearest known is 'ann'"),
        (
            "who,picture,latency\n",
            {},
            "needs a column for 'image' and 'response' and 'rt'.*The file has who, picture, latency",
        ),
        (TRIPLET + "2", {"task": "triplet", "rt_unit": None}, "could count from 0 or from 1"),
        (TRIPLET + "3", {"task": "triplet", "rt_unit": None, "index_base": 0}, "does not fit"),
        ("0 1 2", {"task": "triplet", "rt_unit": None, "format": "things"}, "responses.items"),
        ("{", {"name": "trials.json"}, "cannot be read"),
        ("x", {"name": "trials.xlsx"}, "cannot be read"),
        ("x", {"name": "trials.parquet"}, "cannot be read"),
    ],
)
def test_doubtful_tables_are_refused(read, text, keys, message):
    with pytest.raises(InputError, match=message):
        read(text, **keys)


def test_every_container_and_way_of_saving_gives_the_same_labels(tmp_path, glyphs):
    header = ["participant", "image", "response", "rt"]
    images = sorted(glyphs.rglob("*.png"))
    rows = [
        [who, f"{p.parent.name}/{p.name}", p.parent.name, (500 + 7 * at + ord(who)) / 1000]
        for who in "ab"
        for at, p in enumerate(images)
    ]
    records = [dict(zip(header, row, strict=True)) for row in rows]

    def write_csv(path, lines, **dialect):
        path.parent.mkdir(exist_ok=True)
        with path.open("w", encoding="utf-8-sig" if dialect else "utf-8", newline="") as file:
            csv.writer(file, **dialect).writerows(lines)

    write_csv(tmp_path / "clean.csv", [header, *rows])
    shouted = [[str(cell).upper() for cell in row[:3]] + [str(row[3]).replace(".", ",")] for row in rows]
    write_csv(
        tmp_path / "messy.csv",
        [["Study 2"], [], [name.title() for name in header], *shouted[:9], [""] * 4, *shouted[9:]],
        delimiter=";",
    )
    write_csv(tmp_path / "tabs.tsv", [header, *rows], delimiter="\t")
    for who in "ab":
        write_csv(tmp_path / "each" / f"{who}.csv", [header[1:], *(row[1:] for row in rows if row[0] == who)])
    shutil.make_archive(tmp_path / "each", "zip", tmp_path / "each")
    (tmp_path / "t.json").write_text(json.dumps(records))
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    parquet.write_table(pa.Table.from_pylist(records), tmp_path / "t.parquet")
    workbook = Workbook()
    workbook.active.append(["Notes"])
    tab = workbook.create_sheet()
    for row in [["Study 2"], header, *rows]:
        tab.append(row)
    workbook.save(tmp_path / "t.xlsx")

    def labels(name):
        dataset, _ = imported(tmp_path, {"images": glyphs}, file=tmp_path / name, task="naming", rt_unit="s")
        return (dataset.folder / "labels.csv").read_text()

    clean = labels("clean.csv")
    assert clean.count(",2,1.0,") == 80
    for name in ("messy.csv", "tabs.tsv", "each", "each.zip", "t.json", "t.jsonl", "t.parquet", "t.xlsx"):
        assert labels(name) == clean, name


def test_both_things_conventions_give_the_same_triplets(tmp_path):
    (items := tmp_path / "unique_id.txt").write_text("chicken1\nchicken_wire\nabacus\nzebra\n")
    (tmp_path / "train.txt").write_text("0 1 2\n3 1 0\n")
    (tmp_path / "raw.csv").write_text(
        "image1\timage2\timage3\tchoice\tRT\tsubject_id\n1\t2\t3\t3\t2100\tx\n4\t2\t1\t3\t900\tx\n"
    )
    for keys in ({"file": tmp_path / "train.txt", "format": "things"}, {"file": tmp_path / "raw.csv", "rt_unit": "ms"}):
        _, read = imported(tmp_path, task="triplet", items=items, **keys)
        odd = [read.stimuli[trial.images[int(trial.response) - 1]].image for trial in read.table.trials]
        assert odd == ["abacus", "chicken1"]
    (tmp_path / "train.txt").write_text("1 2 3\n")
    with pytest.raises(InputError, match="could count from 0 or from 1"):
        imported(tmp_path, file=tmp_path / "train.txt", format="things", task="triplet", items=items)


def test_iams_layout(tmp_path, glyphs):
    images = iter(sorted(glyphs.rglob("*.png")))
    with zipfile.ZipFile(tmp_path / "lines.zip", "w") as archive:
        for name in ("a01-000u-00", "a01-000u-01", "b02-003-00"):
            archive.write(next(images), f"lines/{name[:3]}/{name[:-3]}/{name}.png")
    (tmp_path / "lines.txt").write_text(
        "# comment\na01-000u-00 ok 154 19 408 746 1661 89 A|test|.\n"
        'a01-000u-01 err 1 2 3 4 5 6 "|B B C\nb02-003-00 ok 1 2 -1 4 5 6 007\n'
    )
    (tmp_path / "forms.txt").write_text("# comment\na01-000u 000 2 prt\nb02-003 017 2 prt\n")
    (tmp_path / "typed.csv").write_text("image,response\nb02-003-00,007\n")
    stimuli = {"images": tmp_path / "lines.zip", "table": tmp_path / "lines.txt"}
    dataset, _ = imported(tmp_path, stimuli, file=tmp_path / "typed.csv", task="transcription")
    assert [(s.text, s.group, s.accuracy) for s in dataset.stimuli] == [
        ("A test .", "000", None),
        ('" B B C', "000", None),
        ("007", "017", 1),
    ]


def test_curves_know_the_chance_rate_of_classes_that_come_from_the_trials(tmp_path):
    (file := tmp_path / "t.csv").write_text(
        "image,label,response,level\n" + "".join(f"{c}.png,{c},a,1\n" for c in "abcd")
    )
    assert imported(tmp_path, file=file, task="naming")[0].manifest.statistics.curves[0].chance == 0.25


def test_a_file_that_disagrees_with_the_labels_is_never_overruled_silently(read):
    text = "left,right,response,correct_answer\nc0/0.png,c0/1.png,different,different"
    with pytest.raises(
        InputError, match="'correct_answer' is 'different', but otherwise the right answer would be 'same'"
    ):
        read(text, "2afc", None)
    scores = [
        read(text, "2afc", None, columns={"expected": column}).table.trials[0].correct
        for column in ("correct_answer", "")
    ]
    assert scores == [1, 0]


def test_odd_beside_three_images_is_the_answer(read):
    for odd in ("c0/0.png", "0"):
        (trial,) = read(f"image1,image2,image3,odd\nc0/0.png,c0/1.png,c1/0.png,{odd}", "triplet", None).table.trials
        assert (trial.images, trial.response) == ((0, 1, 2), "1")


def test_stray_quotation_marks_swallow_no_rows(read):
    text = 'participant\timage\tresponse\na\tc0/0.png\t"Well\nb\tc0/1.png\tso\nc\tc1/0.png\tshe said"\n'
    with pytest.raises(InputError, match="lines 2 to 4 run into one cell"):
        read(text, "transcription", None)


def test_stimuli_that_are_named_by_numbers(tmp_path):
    (file := tmp_path / "t.csv").write_text("first,second,third,response\n7,8,1,1\n7,9,8,9\n")
    assert [trial.response for trial in imported(tmp_path, file=file, task="triplet")[1].table.trials] == ["3", "2"]
    file.write_text("first,second,third,response\n2,3,1,3\n")
    with pytest.raises(InputError, match="names of stimuli or positions"):
        imported(tmp_path, file=file, task="triplet")
