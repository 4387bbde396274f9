"""Public data sets import with the counts that their sources give."""

import statistics
from collections import Counter

import pytest

from experiments.datasets.errors import InputError
from tests.support.importing import imported


@pytest.fixture
def load(real_data, tmp_path):
    def read(file, task, images=None, items=None, **keys):
        stimuli = {"images": real_data / images} if images else None
        return imported(tmp_path, stimuli, file=real_data / file, task=task, items=items and real_data / items, **keys)

    return read


@pytest.mark.parametrize(
    ("experiment", "images", "trials", "misses", "accuracy", "median_ms", "split_half"),
    [
        ("edges", "edges", 1600, 34, 0.871, 791, 0.48),
        ("silhouettes", "silhouettes", 1600, 22, 0.753, 861, 0.50),
        ("cue-conflict", "cue-conflict", 12_800, 131, 0.776, 828, 0.36),
        ("cue-conflict-shape", "cue-conflict", 12_800, 77, 0.830, 827, 0.43),
    ],
)
def test_geirhos(load, experiment, images, trials, misses, accuracy, median_ms, split_half):
    keys = {"rt_unit": "s", "where": {"experiment": experiment}, "rt_label": "mean"}
    manifest = load("geirhos-rt/trials.csv", "naming", f"geirhos-rt/{images}.zip", **keys)[0].manifest
    found = manifest.statistics
    assert (manifest.participants, manifest.trials, found.misses) == (10, trials, misses)
    assert (found.accuracy, found.median_rt_ms) == (
        pytest.approx(accuracy, abs=0.00051),
        pytest.approx(median_ms, abs=0.51),
    )
    assert found.reliability.split_half == pytest.approx(split_half, abs=0.02)


def test_geirhos_texture_answers_scored_against_the_texture(real_data, tmp_path):
    names = [line.split(",")[0] for line in (real_data / "geirhos-rt/cue-conflict-stimuli.csv").read_text().split()[1:]]
    rows = "".join(f"{name},{name.partition('-')[2].partition('.')[0].rstrip('0123456789')}\n" for name in names)
    (table := tmp_path / "textures.csv").write_text("image,label\n" + rows)
    stimuli = {"images": real_data / "geirhos-rt/cue-conflict.zip", "table": table}
    keys = {"task": "naming", "rt_unit": "s", "where": {"experiment": "cue-conflict-texture"}}
    found = imported(tmp_path, stimuli, file=real_data / "geirhos-rt/trials.csv", **keys)[0].manifest.statistics
    assert (found.misses, round(found.accuracy, 3), round(found.median_rt_ms)) == (268, 0.161, 942)


def test_geirhos_raw_files(load):
    manifest = load("geirhos-rt/raw-trials.zip", "naming", rt_unit="s", image_after="_")[0].manifest
    assert (manifest.trials, manifest.statistics.misses) == (41_600, 34 + 22 + 131 + 77 + 268)


def test_cifar10h(load):
    dataset, _ = load(
        "cifar10h/cifar10h-counts.npy", "naming", "cifar10h/images.zip", "cifar10h/index.csv", format="votes"
    )
    assert (dataset.manifest.trials, round(dataset.manifest.statistics.accuracy, 3)) == (511_000, 0.952)
    assert (min(s.judgments for s in dataset.stimuli), max(s.judgments for s in dataset.stimuli)) == (47, 63)
    assert sum(s.accuracy == 1 for s in dataset.stimuli) / 10_000 == pytest.approx(0.439, abs=0.0005)


def test_material_triplets(load):
    images = "material-triplets/images.zip"
    dataset, _ = load("material-triplets/majority.csv", "anchored-triplet", images)
    assert Counter(trial["split"] for trial in dataset.trials(["split"])) == {"train": 21_406, "test": 2738}
    for split, votes in (("train", 92_892), ("test", 11_800)):
        file = f"material-triplets/answers_processed_{split}.json"
        manifest = load(file, "anchored-triplet", images, "material-triplets/index.csv", format="votes")[0].manifest
        assert manifest.trials == votes and manifest.statistics.noise_ceiling.upper == pytest.approx(0.838, abs=0.005)


def test_alien_eggs(load):
    keys = {"rt_unit": "s"}
    dataset, _ = load("alien-egg-triplets/responses.csv", "anchored-triplet", "alien-egg-triplets/images.zip", **keys)
    manifest = dataset.manifest
    assert (manifest.trials, manifest.participants) == (23_453, 500)
    assert statistics.median(trial["rt_ms"] for trial in dataset.trials()) == pytest.approx(2600, abs=5)
    distances = [
        [abs(int(t[side][1:5]) - int(t["reference"][1:5])) for side in ("left", "right")] for t in dataset.trials()
    ]
    assert sum(chosen < other for chosen, other in distances) / manifest.trials == pytest.approx(0.743, abs=0.005)


@pytest.mark.parametrize(("file", "trials", "people"), [("test_10.txt", 50_000, 0), ("test_10_ID.txt", 127_304, 264)])
def test_things(load, file, trials, people):
    manifest = load(f"things-triplets/{file}", "triplet", items="things-triplets/unique_id.txt", format="things")[
        0
    ].manifest
    assert (manifest.trials, manifest.participants, sum(manifest.images.values())) == (trials, people, 1854)


def test_psych_omniglot(load):
    dataset, _ = load(
        "psych-omniglot-sample/small_dataset.csv", "2afc", format="psych-omniglot", columns={"level": "last"}
    )
    trials = list(dataset.trials())
    assert (len(trials), len({t["rt_ms"] for t in trials}), {t["level"] for t in trials}) == (50, 10, {1, 2, 3, 4, 5})
    assert {t["expected"] for t in trials} == {"same", "different"} and dataset.manifest.statistics.accuracy is None


def test_jspsych(load):
    folder = "researcher-files/jspsych/jspsych"
    dataset, read = load(f"{folder}7-triplet-session.csv", "anchored-triplet", f"{folder}7-triplet-images.zip")
    assert (dataset.manifest.trials, dataset.manifest.exclusions["catch trial"], read.unused.counts.total()) == (
        230,
        10,
        239,
    )
    assert statistics.median(trial["rt_ms"] for trial in dataset.trials()) == pytest.approx(1636, abs=0.5)
    assert not any(b"zz00fake" in path.read_bytes() for path in dataset.folder.rglob("*.*"))
    for name in ("7-image-keyboard.csv", "8-image-keyboard.csv", "7-timeline-variables.json"):
        assert {trial["image"][:14] for trial in load(folder + name, "naming")[0].trials()} == {"img/happy_face"}


def test_psychopy(load):
    file = "researcher-files/psychopy/psychopy-visual-search.csv"
    with pytest.raises(InputError, match="'response' could be any of"):
        load(file, "naming")
    manifest = load(file, "naming", columns={"response": "buttonBox_12.keys"})[0].manifest
    assert (manifest.trials, round(manifest.statistics.accuracy, 3), round(manifest.statistics.median_rt_ms)) == (
        1600,
        0.978,
        686,
    )


def test_pavlovia(load):
    file = "researcher-files/psychopy/pavlovia-odd-one-out.csv"
    with pytest.raises(InputError, match="say whether 'rt'"):
        load(file, "triplet")
    dataset, read = load(file, "triplet", rt_unit="ms")
    assert dataset.manifest.statistics.misses == 0 and dataset.manifest.trials + read.unused.counts.total() == 19


def test_mechanical_turk(load):
    manifest = load("researcher-files/mturk/mturk-image-categories.csv", "naming")[0].manifest
    assert (manifest.trials, manifest.participants, manifest.images_with_rt, manifest.statistics.misses) == (
        490,
        17,
        0,
        0,
    )


def test_prolifics_export_is_not_trials(load):
    with pytest.raises(InputError, match="no stimuli, answers or RTs"):
        load("researcher-files/prolific/prolific-export-a.csv", "naming")
