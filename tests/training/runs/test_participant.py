"""A model answering the trials of real studies, which simulated people have taken."""

import io
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image
from scipy.stats import spearmanr

from experiments.studies.export import export_study
from experiments.studies.participation.pictures import png_of
from experiments.studies.simulation import simulate
from tests.support.studies import make_study
from training.engine.evaluations import parse_evaluation
from training.engine.evaluations.answering import answer
from training.engine.evaluations.bench import Bench, Classifier
from training.engine.evaluations.questions import Questions

pytestmark = pytest.mark.django_db(transaction=True)
PARTICIPANT = parse_evaluation({"kind": "participant"})
CONTRAST = [{"kind": "contrast", "levels": [0, 1]}]


class Reader:
    """Reads the class from a picture's colour. At no contrast it has nothing to go on."""

    similarity, classifier = "cosine", None

    def features(self, pictures):
        return np.array([pictures.open(at).convert("RGB").getpixel((0, 0)) for at in range(pictures.size)]) - 120.0

    similarity_features = features


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    for name, colour in {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}.items():
        (folder / name).mkdir()
        for number in range(40):
            shade = tuple(rng.integers(-25, 25, 3) + colour)
            Image.new("RGB", (64, 48), shade).save(folder / name / f"{number}.png")
    return folder


def bench_of(colours, **design):
    study = make_study(colours, simulated=6, trials_per_participant=60, judgments_per_stimulus=4, **design)
    simulate(study, 8, lambda *progress: None)
    return Bench(export_study(study))


@pytest.mark.parametrize(
    "design",
    [
        {"task": "naming", "max_choices": 2},
        {"task": "2afc"},
        {"task": "matching", "candidates": 2},
        {"task": "matching", "candidates": 2, "variant": "odd", "none_share": 0.0},
    ],
    ids=lambda design: "-".join(map(str, design.values())),
)
def test_a_model_that_sees_the_class_is_right_until_the_contrast_goes(colours, design):
    bench = bench_of(colours, perturbations=CONTRAST, **design)
    scores = {score[:2]: score.value for score in PARTICIPANT.measure(Reader(), bench).scores}
    assert scores["top1", "contrast/1"] > 0.9 and scores["top1", "contrast/0"] < 0.8

    by_level = defaultdict(list)
    for trial in bench.dataset.trials():
        if trial["split"] == "test" and not trial["excluded"]:
            by_level[f"contrast/{trial['level']:g}"].append(trial["correct"])
    people = {
        r.condition: r.value for r in PARTICIPANT.describe(bench).references if r.metric == "top1" and r.condition
    }
    assert people == pytest.approx({level: np.mean(rights) for level, rights in by_level.items()})


def test_the_model_gets_the_pixels_that_people_got_and_only_their_choices(colours):
    noise = [{"kind": "noise", "levels": [0.3]}]
    bench = bench_of(colours, task="naming", max_choices=2, stimulus_px=32, perturbations=noise)
    questions = Questions(bench.dataset, bench.trials)
    (pictures, places), stimulus = questions.pictures, bench.dataset.stimuli[bench.trials["images"][0, 0]]
    served = Image.open(io.BytesIO(png_of(f"32 stimulus {stimulus.file} noise 0.3")))
    assert np.array_equal(pictures.open(places[0, 0]), served) and served.size == (32, 24)

    (biased := Reader()).classifier = Classifier(["red", "green", "blue"], lambda f: np.tile([3.0, 2, 0], (len(f), 1)))
    given, confidence = answer(biased, bench, questions, questions)
    assert set(zip(bench.trials["offered"], given, confidence, strict=True)) == {
        *(("blue|green", "green", 2), ("blue|red", "red", 3), ("green|red", "red", 1))
    }


def test_confidence_is_correlated_with_each_images_relative_rt(colours):
    bench = bench_of(colours, task="naming")
    (model := Reader()).classifier = Classifier(["red", "green", "blue"], lambda features: features)
    trials = [trial for trial in bench.dataset.trials() if trial["split"] == "test" and not trial["excluded"]]
    of_person, of_image = defaultdict(list), defaultdict(list)
    for trial in trials:
        of_person[trial["participant"]].append(np.log(trial["rt_ms"]))
    for trial in trials:
        of_image[trial["image"]].append(np.log(trial["rt_ms"]) - np.mean(of_person[trial["participant"]]))
    leads = [np.diff(sorted(Image.open(colours / image).getpixel((0, 0))))[1] for image in of_image]
    expected = spearmanr(leads, list(map(np.mean, of_image.values()))).statistic
    assert PARTICIPANT.measure(model, bench).overall["confidence_rt"] == pytest.approx(expected)
