"""Exports, read back by the tools that they are made for."""

import csv
import json
import re
import shutil
import zipfile

import pytest
from torch.utils.data import DataLoader
from torchvision.transforms import ToTensor

from experiments.datasets.errors import InputError
from experiments.datasets.folder import TRIALS_CSV, PsychDataset
from experiments.datasets.freeze import adopt
from experiments.datasets.publishing.conversions import CONVERSIONS
from experiments.studies.export import export_study
from experiments.studies.simulation import simulate
from experiments.studies.tasks import TASKS
from tests.support.importing import imported
from tests.support.studies import Person, make_study
from training.engine.torch_dataset import PsychImages

pytestmark = pytest.mark.django_db
AWKWARD = ['a, "b"\nc\r\nd', "שלום עולם", "中文 é 🙂", "007", "NA", "=1+1", "@SUM(A1)", " x "]


def exported(glyphs, task, people=4, **design):
    design |= {"task": task, "trials_per_participant": 20}
    simulate(study := make_study(glyphs, base=design, simulated=people), people)
    return export_study(study)


def converted(dataset, form, tmp_path):
    CONVERSIONS[form].write(dataset, path := tmp_path / f"{form}{CONVERSIONS[form].ending}")
    return path


@pytest.fixture
def typed(glyphs):
    person = Person(study := make_study(glyphs, task="transcription", trials_per_participant=len(AWKWARD))).consent()
    person.send([answer | {"response": text} for answer, text in zip(person.answers(), AWKWARD, strict=True)])
    person.step = {"step": "end"}
    person.finish()
    person.advance()
    return export_study(study)


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return lambda dataset, *name: datasets.load_dataset(str(dataset.folder), *name, cache_dir=str(tmp_path / "hub"))


def croissant_records(dataset, table):
    import mlcroissant

    return list(mlcroissant.Dataset(dataset.folder / "croissant.json").records(table))


@pytest.mark.parametrize("task", TASKS)
def test_every_task_reads_back_and_follows_psych_ds(glyphs, load_dataset, task):
    dataset = exported(glyphs, task, perturbations=[{"kind": "blur", "levels": [0, 2]}])
    stimuli, trials = load_dataset(dataset), load_dataset(dataset, "trials")
    assert list(stimuli.num_rows.values()) == [dataset.manifest.images[split] for split in ("test", "train", "val")]
    assert stimuli["train"][0]["image"].size == (128, 128)
    assert sum(trials.num_rows.values()) == dataset.manifest.trials == len(croissant_records(dataset, "trials"))
    records = croissant_records(dataset, "stimuli")
    assert sum(record["stimuli/judgments"] for record in records) == sum(s.judgments for s in dataset.stimuli)
    assert records[0]["stimuli/image"].size == (128, 128)

    description, columns = json.loads((dataset.folder / "dataset_description.json").read_text()), set()
    assert (description["@context"], description["@type"]) == ("https://schema.org/", "Dataset") and description[
        "description"
    ]
    for path in (dataset.folder / "data").iterdir():
        assert re.fullmatch(r"description-[a-zA-Z0-9]+_data\.csv", path.name)
        with path.open(newline="") as file:
            header, *rows = csv.reader(file)
        assert len(set(header)) == len(header) and {len(row) for row in rows} == {len(header)}
        columns.update(header)
    assert {variable["name"] for variable in description["variableMeasured"] if variable["description"]} == columns


def test_failure_32_awkward_text_survives_every_reader(typed, load_dataset):
    with (typed.folder / TRIALS_CSV).open(newline="", encoding="utf-8") as file:
        assert [row["response"] for row in csv.DictReader(file)] == AWKWARD
    assert sorted(text for split in load_dataset(typed, "trials").values() for text in split["response"]) == sorted(
        AWKWARD
    )
    assert sorted(record["trials/response"].decode() for record in croissant_records(typed, "trials")) == sorted(
        AWKWARD
    )


def test_failure_33_the_spreadsheet_has_a_byte_order_mark_and_no_formulas(typed, tmp_path):
    path = converted(typed, "spreadsheet", tmp_path)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(newline="", encoding="utf-8-sig") as file:
        assert {row["response"] for row in csv.DictReader(file)} == {"'" * (text[0] in "=@") + text for text in AWKWARD}


def test_things_files_import_as_the_same_choices(glyphs, tmp_path):
    dataset = exported(glyphs, "triplet", people=8)
    zipfile.ZipFile(converted(dataset, "things", tmp_path)).extractall(tmp_path)
    (both := tmp_path / "all.txt").write_text(
        (tmp_path / "train_90.txt").read_text() + (tmp_path / "test_10.txt").read_text()
    )
    again, _ = imported(tmp_path, file=both, format="things", task="triplet", items=tmp_path / "unique_id.txt")
    assert [s.choices for s in again.stimuli] == [s.choices for s in dataset.stimuli]
    assert (tmp_path / "SIMULATED.txt").exists() and (tmp_path / "test_10.txt").read_text()


def test_the_psych_omniglot_csv_imports_with_the_same_accuracy(glyphs, tmp_path):
    dataset = exported(glyphs, "2afc")
    zipfile.ZipFile(converted(dataset, "psych-omniglot", tmp_path)).extractall(tmp_path)
    keys = {"format": "psych-omniglot", "task": "2afc", "columns": {"correct": "last"}}
    again, _ = imported(tmp_path, {"images": dataset.folder / "images"}, file=tmp_path / "psych-omniglot.csv", **keys)
    assert (again.manifest.trials, again.manifest.statistics.accuracy) == (80, dataset.manifest.statistics.accuracy)


def test_a_dataset_from_elsewhere_keeps_its_hash_and_is_checked(glyphs, tmp_path):
    dataset = exported(glyphs, "naming")
    archive = converted(dataset, "zip", tmp_path)
    copy = adopt(archive, tmp_path / "a")
    assert copy.hash == adopt(dataset.folder, tmp_path / "b").hash == dataset.hash
    with (copy.folder / "SHA256SUMS").open("a") as sums:
        sums.write("0" * 64 + "  ../../secret-key\n")
    with pytest.raises(InputError, match="names no file of a dataset"):
        adopt(copy.folder, tmp_path / "c")


def test_a_few_lines_give_a_torch_dataset(glyphs):
    dataset = exported(glyphs, "naming", people=1)
    images, classes, ease = next(iter(DataLoader(PsychImages(dataset.folder, "train", ToTensor()), batch_size=100)))
    assert images.shape == (56, 3, 128, 128) and set(classes.tolist()) == set(range(8))
    assert (~ease.isnan()).sum() == sum(s.rt_count > 0 for s in dataset.stimuli if s.split == "train") > 0


def test_two_folders_of_one_name_are_not_mixed_up_in_the_cache_of_datasets(glyphs, load_dataset, tmp_path):
    for people in (2, 3):
        dataset = exported(glyphs, "2afc", people)
        copy = PsychDataset(shutil.copytree(dataset.folder, tmp_path / str(people) / "dataset"))
        assert sum(load_dataset(copy, "trials").num_rows.values()) == dataset.manifest.trials
        assert sum(sum(split["judgments"]) for split in load_dataset(copy).values()) == 40 * people


def test_an_exports_own_csv_imports_with_its_exclusions(glyphs, tmp_path):
    dataset = exported(glyphs, "triplet")
    again, _ = imported(tmp_path, file=dataset.folder / TRIALS_CSV, task="triplet")
    assert sum(s.judgments for s in again.stimuli) == sum(s.judgments for s in dataset.stimuli) == 3 * 80
