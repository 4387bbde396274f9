import subprocess
import tracemalloc

import pytest

from experiments.datasets.errors import InputError
from experiments.datasets.freeze import Edition, freeze
from experiments.datasets.records import Trial, TrialTable
from experiments.datasets.stimuli import StimuliSection, read_stimuli


@pytest.fixture
def frozen(glyphs, tmp_path):
    section = StimuliSection(images=glyphs)
    stimuli = section.split(read_stimuli(section, tmp_path / "store").stimuli, seed=0)

    def make(trials, **fields):
        table = TrialTable("naming", ["image"], trials=trials, **fields)
        return freeze(Edition("glyphs"), stimuli, table, tmp_path / "store", tmp_path / "datasets")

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
    for name in ("README.md", "labels.csv", "dataset_description.json", "croissant.json"):
        assert ("simulated" if name == "labels.csv" else "no evidence about people") in (
            dataset.folder / name
        ).read_text()
    assert all(trial["simulated"] for trial in dataset.trials())


def test_failure_34_memory_grows_far_slower_than_the_trials(frozen):
    def peak_bytes(count):
        tracemalloc.start()
        dataset = frozen(
            Trial(f"p{at // 200}", at, [at % 80], [at % 80], "a", "a", 1, 500 + at % 97) for at in range(count)
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        dataset.verify()
        assert sum(1 for _ in dataset.trials(["trial"])) == dataset.manifest.trials == count
        return peak

    frozen(trials())  # loads the libraries
    assert (peak_bytes(80_000) - peak_bytes(20_000)) / 60_000 < 200  # bytes; a row itself takes more
