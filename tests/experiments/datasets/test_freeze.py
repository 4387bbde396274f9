import subprocess

import pytest

from experiments.datasets.errors import InputError
from experiments.datasets.freeze import freeze
from experiments.datasets.records import Trial, TrialTable
from experiments.datasets.stimuli import StimuliSection, read_stimuli


@pytest.fixture
def frozen(glyphs, tmp_path):
    section = StimuliSection(images=glyphs)
    stimuli = section.split(read_stimuli(section, tmp_path / "store").stimuli, seed=0)

    def make(trials, **fields):
        table = TrialTable("naming", ["image"], trials=trials, **fields)
        return freeze("glyphs", stimuli, table, seed=0, store=tmp_path / "store", datasets=tmp_path / "datasets")

    return make


def trials(rt_ms=500):
    return [Trial("p1", at, [at], [at], "a", "a", 1, rt_ms + at) for at in range(20)]


def test_the_hash_follows_the_content(frozen):
    dataset = frozen(trials())
    assert dataset.folder.name == dataset.hash == frozen(trials()).hash != frozen(trials(501)).hash
    assert subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=dataset.folder).returncode == 0
    assert (dataset.manifest.images_with_rt, len(dataset.stimuli)) == (20, 80)


def test_a_changed_file_is_noticed(frozen):
    dataset = frozen(trials())
    dataset.verify()
    dataset.image_path(dataset.stimuli[3]).write_bytes(b"other")
    with pytest.raises(InputError, match="has changed"):
        dataset.verify()


def test_a_failed_export_leaves_nothing(frozen, tmp_path):
    def failing():
        yield from trials()
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        frozen(failing())
    assert not list((tmp_path / "datasets").iterdir())


def test_every_table_and_card_of_a_simulation_says_so(frozen):
    dataset = frozen(trials(), simulated=True)
    assert dataset.manifest.simulated and dataset.stimuli[0].simulated
    for name in ("README.md", "labels.csv", "trials.csv"):
        assert "simulated" in (dataset.folder / name).read_text()
