import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from experiments.datasets.errors import InputError
from experiments.datasets.image_names import ImageNames, labels_and_splits
from experiments.datasets.stimuli import StimuliSection, read_stimuli
from tests.support.datasets import glyph_dataset


@pytest.fixture
def read(tmp_path):
    return lambda images, table=None: (
        read_stimuli(StimuliSection(images=images, table=table), tmp_path / "store").stimuli
    )


def test_a_zip_gives_what_its_folder_gives(read, glyphs, tmp_path):
    archive = shutil.make_archive(tmp_path / "glyphs", "zip", glyphs)
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr("__MACOSX/glyph-01/._01.png", "junk")
        zipped.writestr("notes.txt", "junk")
    assert read(archive) == read(glyphs)
    assert (read(glyphs)[0].image, read(glyphs)[0].label) == ("glyph-01/01.png", "glyph-01")


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["set/Greek/c1/a.png", "set/Latin/c1/a.png"], [("Greek/c1", ""), ("Latin/c1", "")]),
        (["set/train/cat/a.png", "set/Test/dog/a.png"], [("cat", "train"), ("dog", "test")]),
        (["train/a.png", "car/a.png"], [("train", ""), ("car", "")]),
        (["all/a.png", "all/b.png"], [("", ""), ("", "")]),
    ],
)
def test_folders_give_labels_and_splits(paths, expected):
    assert labels_and_splits(paths) == expected


def test_tables_may_leave_out_shared_folders():
    names = ImageNames(["set/cat/a.png", "set/dog/a.png"])
    assert {names.find(name) for name in ("set/cat/a.png", "cat/a.png", "Cat\\A.PNG", "./cat/a.png")} == {
        "set/cat/a.png"
    }
    assert names.find("https://example.org/x/dog/a.png?v=1") == names.find("dog/a") == "set/dog/a.png"
    for name, message in (("a.png", "could be any of"), ("cow/a.png", "did you mean")):
        with pytest.raises(LookupError, match=message):
            names.find(name)


def test_a_table_selects_and_describes(read, glyphs, tmp_path):
    (table := tmp_path / "t.csv").write_text(
        "Image;Label;Group;Split\nglyph-02/01.png;b;ann;Validation\nglyph-01/01.png;a;;\n"
    )
    assert [(s.label, s.group, s.split) for s in read(glyphs, table)] == [("a", "", ""), ("b", "ann", "val")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("nope.png,a,", "line 2: there is no image 'nope.png'"),
        ("glyph-01/01.png,a,later", "split 'later'"),
        ("glyph-01/01.png,a,\nglyph-01/01.png,b,", "listed twice"),
        ("glyph-01/01.png,cat,\nglyph-01/02.png,Cat,", "letter case"),
    ],
)
def test_a_bad_table_names_its_line(read, glyphs, tmp_path, rows, message):
    (table := tmp_path / "t.csv").write_text(f"image,label,split\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read(glyphs, table)


def test_images_are_stored_upright_opaque_and_in_8_bits(read, tmp_path):
    (folder := tmp_path / "images").mkdir()
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(folder / "alpha.png")
    Image.new("CMYK", (4, 4), (0, 255, 255, 0)).save(folder / "cmyk.TIF")
    Image.fromarray(np.full((4, 4), 32768, np.uint16)).save(folder / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(folder / "turned.jpg", exif=exif)
    alpha, cmyk, deep, turned = (Image.open(tmp_path / "store" / stimulus.file) for stimulus in read(folder))
    assert [image.getpixel((0, 0)) for image in (alpha, cmyk, deep)] == [(255, 255, 255), (255, 0, 0), 128]
    assert turned.size == (4, 8)


@pytest.mark.parametrize(
    ("name", "message"), [("../a.png", "outside the archive"), ("a.png", "cannot read 'a.png'"), ("a.txt", "no images")]
)
def test_bad_archives_are_refused(read, glyphs, tmp_path, name, message):
    with zipfile.ZipFile(archive := tmp_path / "bad.zip", "w") as zipped:
        zipped.writestr(name, (glyphs / "glyph-01/01.png").read_bytes()[:300])
    with pytest.raises(InputError, match=message):
        read(archive)


def test_zips_inside_a_zip_are_folders_and_names_from_a_mac_are_kept(read, glyphs, tmp_path):
    inner = shutil.make_archive(tmp_path / "inner", "zip", glyphs / "glyph-01")
    with zipfile.ZipFile(outer := tmp_path / "outer.zip", "w") as zipped:
        zipped.write(inner, "set/cats.zip")
        zipped.write(glyphs / "glyph-02/01.png", "set/cafeXX/1.PNG")
    # A decomposed accent, in UTF-8, without the flag for it.
    outer.write_bytes(outer.read_bytes().replace(b"cafeXX", "cafe\u0301".encode()))
    assert [stimulus.label for stimulus in read(outer)] == ["café"] + ["cats"] * 10


def test_an_archive_that_expands_too_far_is_refused_unread(read, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.datasets.images.MAX_TOTAL_BYTES", 10**6)
    with zipfile.ZipFile(bomb := tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("a.png", bytes(2 * 10**6))
    with pytest.raises(InputError, match="over the limit"):
        read(bomb)


def test_results_among_the_stimuli_are_no_new_class(read, glyphs, tmp_path):
    shutil.copytree(glyphs, folder := tmp_path / "project")
    glyph_dataset(glyphs, tmp_path / "home").folder.rename(folder / "dataset")
    assert read(folder) == read(glyphs)
