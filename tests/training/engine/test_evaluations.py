"""Each metric against an independent implementation, or a case worked out here."""

from itertools import product
from types import SimpleNamespace

import imagecorruptions
import numpy as np
import pytest
import rsatoolbox
from PIL import Image
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, spearmanr
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

from experiments.datasets.errors import InputError
from experiments.datasets.freeze import Edition, freeze
from experiments.datasets.importing.recipe import Recipe
from experiments.datasets.stimuli import StimuliSection
from experiments.datasets.tables import csv_text
from experiments.datasets.triplets import read_triplets
from tests.support import datasets
from training.engine.comparisons import paired_estimate
from training.engine.evaluations import consistency, corruptions, parse_evaluation
from training.engine.evaluations.answering import best_criterion
from training.engine.evaluations.base import Embedding
from training.engine.evaluations.bench import Bench
from training.engine.evaluations.geometry import cka_parts
from training.engine.evaluations.labelled import fit_probe
from training.engine.evaluations.questions import Questions
from training.engine.evaluations.triplets import matched_votes, pair_similarities


@pytest.fixture(scope="module")
def labels(dataset):
    return np.array([stimulus.label for stimulus in dataset.stimuli])


@pytest.fixture(scope="module")
def features(labels):
    rng = np.random.default_rng(0)
    return 1 + rng.normal(size=(8, 12))[np.unique(labels, return_inverse=True)[1]] + 1.5 * rng.normal(size=(80, 12))


def measured(on, features, **section):
    """The scores and the references, by metric and any condition or name."""
    evaluation, bench = parse_evaluation(section), Bench(on)
    evaluation.check(on.stimuli, on.manifest.task, has_models=False)
    subject = evaluation.embedded(on.stimuli) if features is None else Embedding(features, "cosine")
    scores = evaluation.measure(subject, bench).scores
    assert all(score.parts is None or score.parts.mean() == pytest.approx(score.value) for score in scores)
    found = {f"{metric} {condition}".strip(): value for metric, condition, value, *_ in scores}
    return found | {reference.name: reference.value for reference in evaluation.describe(bench).references}


def test_triplet_accuracy_in_a_worked_case():
    features, images = np.array([[1.0, 0], [1, 1], [0, 3], [2, 0]]), np.array([[0, 1, 2], [0, 1, 3], [2, 0, 1]])
    votes = np.array([[1.0, 2, 4]] * 3)

    def matched(similarity, anchored=False):
        return matched_votes(pair_similarities(features, similarity, images, anchored), votes).tolist()

    assert matched("cosine") == [0, 2, 0]  # the second image is as near the first as the third: a tie
    assert matched("dot") == [1, 0, 2]
    assert matched("cosine", anchored=True) == [4, 2, 2]


def test_triplets_of_another_dataset_all_count(triplets):
    places = np.array([int(stimulus.label[-2:]) for stimulus in triplets.stimuli]) / 4
    features, right = np.stack([np.cos(places), np.sin(places)], 1), []
    features += np.random.default_rng(0).normal(0, 0.01, features.shape)
    position = {stimulus.image: at for at, stimulus in enumerate(triplets.stimuli)}
    for trial in triplets.trials():
        shown = features[[position[trial[column]] for column in ("first", "second", "third")]]
        right.append(3 - pdist(shown, "cosine").argmin() == int(trial["response"]))
    assert measured(triplets, features, kind="triplets")["triplet_accuracy"] == pytest.approx(np.mean(right))
    assert np.mean(right) > 0.8


@pytest.mark.parametrize("classes", [2, 8])
def test_the_probe_is_plain_logistic_regression(features, labels, classes):
    kept = np.isin(labels, np.unique(labels)[:classes])
    scaled = (features - features[kept].mean()) / features[kept].std()
    reference = LogisticRegression(C=0.3, tol=1e-9, max_iter=5000).fit(scaled[kept], labels[kept])
    odds = np.exp(fit_probe(features[kept], labels[kept], 0.3).logits(features))
    assert odds / odds.sum(axis=1, keepdims=True) == pytest.approx(reference.predict_proba(scaled), abs=0.01)


def test_few_shot_with_every_training_image(dataset, features, labels):
    bench = Bench(dataset)
    scaled = (features - features[bench.train].mean()) / features[bench.train].std()
    reference = LogisticRegression().fit(scaled[bench.train], labels[bench.train])
    found = measured(dataset, features, kind="few-shot", shots=[1, 8], c=1.0)
    assert found["few_shot_8"] == pytest.approx(reference.score(scaled[bench.test], labels[bench.test]))
    assert 0.125 < found["few_shot_1"] < found["few_shot_8"] < 1


def test_cross_validation_finds_a_c_that_a_fixed_one_misses(dataset, labels):
    # The class lies in two faint features, beside a loud one that only a weak penalty lets the probe cancel.
    angles, loud = np.unique(labels, return_inverse=True)[1] * np.pi / 4, np.random.default_rng(0).normal(size=80)
    features = np.stack([0.01 * np.cos(angles) + loud, 0.01 * np.sin(angles), loud], 1)
    chosen, fixed = (measured(dataset, features, kind="few-shot", shots=6, draws=1, c=c) for c in (None, 1.0))
    assert chosen["few_shot_6"] > 0.9 and fixed["few_shot_6"] < 0.4


@pytest.mark.parametrize("is_coarse", [False, True])
def test_anomaly_purity_and_cka(dataset, features, labels, tmp_path, is_coarse):
    section, bench = {}, Bench(dataset)
    if is_coarse:
        rows = [f"{label.upper()};group {int(label[-1]) % 3}\n" for label in np.unique(labels)]
        (tmp_path / "coarse.csv").write_text("Fine;Coarse\n" + "".join(rows))
        section, labels = {"coarse": tmp_path / "coarse.csv"}, np.array([int(label[-1]) % 3 for label in labels])
    train, test, truths = features[bench.train], features[bench.test], labels[bench.test]

    def area(normal, k):
        neighbours = NearestNeighbors(n_neighbors=k, metric="cosine").fit(train[labels[bench.train] == normal])
        return roc_auc_score(truths != normal, neighbours.kneighbors(test)[0].mean(axis=1))

    expected = {f"anomaly_auroc_{k}": np.mean([area(normal, k) for normal in set(truths)]) for k in (2, 5)}
    assert measured(dataset, features, kind="anomaly", k=[2, 5], **section) == pytest.approx(expected)

    nearest = NearestNeighbors(n_neighbors=3, metric="cosine").fit(test).kneighbors(return_distance=False)
    x, y = (part - part.mean(axis=0) for part in (test, (truths[:, None] == np.unique(truths)).astype(float)))
    cka = np.linalg.norm(x.T @ y) ** 2 / (np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y))
    expected = {"knn_purity": (truths[nearest] == truths[:, None]).mean(), "label_cka": cka}
    perfect = NearestNeighbors(n_neighbors=3).fit(y).kneighbors(return_distance=False)
    expected |= {} if is_coarse else {"highest possible": (truths[perfect] == truths[:, None]).mean()}
    assert measured(dataset, features, kind="geometry", k=3, **section) == pytest.approx(expected)


def test_test_images_that_were_trained_on_are_left_out(dataset):
    first = Bench(dataset).test[0]
    bench = Bench(dataset, seen=frozenset([dataset.stimuli[first].file]))
    assert first not in bench.test and "leaving out 1 " in parse_evaluation({"kind": "geometry"}).describe(bench).method


@pytest.fixture(scope="module")
def subjects(features):
    rng = np.random.default_rng(1)
    return np.array([pdist(features + rng.normal(size=features.shape)) for _ in range(3)])


@pytest.mark.parametrize("distance", ["correlation", "cosine"])
def test_rsa_and_its_ceiling(dataset, features, subjects, tmp_path, distance):
    np.save(tmp_path / "rdms.npy", subjects)
    found = measured(dataset, features, kind="rsa", rdm=tmp_path / "rdms.npy", distance=distance)
    ours, theirs = pdist(features, distance), rsatoolbox.rdm.RDMs(subjects)
    assert found["rsa_spearman"] == pytest.approx(rsatoolbox.rdm.compare(ours[None], theirs, "spearman").mean())
    assert found["rsa_pearson"] == pytest.approx(np.mean([pearsonr(ours, one).statistic for one in subjects]))
    assert found["rsa_spearman mean-matrix"] == pytest.approx(spearmanr(ours, subjects.mean(axis=0)).statistic)
    ceiling = rsatoolbox.inference.boot_noise_ceiling(theirs, "spearman")
    assert [found[f"{end} ceiling, from ranks"] for end in ("lower", "upper")] == pytest.approx(ceiling, abs=1e-5)


def test_rsas_parts_give_the_jackknifes_error(dataset, features, subjects, tmp_path):
    np.save(tmp_path / "rdm.npy", subjects[0])
    evaluation = parse_evaluation({"kind": "rsa", "rdm": tmp_path / "rdm.npy"})
    parts = evaluation.measure(Embedding(features, "cosine"), Bench(dataset)).scores[0].parts
    without = [
        spearmanr(pdist(features[kept], "correlation"), squareform(squareform(subjects[0])[kept][:, kept])).statistic
        for kept in ~np.eye(80, dtype=bool)
    ]
    assert parts.std(ddof=1) / 80**0.5 == pytest.approx(np.std(without) * 79**0.5, rel=0.25)


def test_ckas_parts_give_the_jackknifes_error(features, labels):
    without = [cka_parts(features[kept], labels[kept]).mean() for kept in ~np.eye(80, dtype=bool)]
    assert cka_parts(features, labels).std(ddof=1) / 80**0.5 == pytest.approx(np.std(without) * 79**0.5, rel=0.25)


def test_every_layout_of_a_matrix_gives_one_result(dataset, features, subjects, tmp_path):
    def score(array, **section):
        np.save(tmp_path / "rdm.npy", array)
        return measured(dataset, features, kind="rsa", rdm=tmp_path / "rdm.npy", **section)["rsa_spearman"]

    squares = np.array(list(map(squareform, subjects)))
    sessions, blank_above = np.stack([0.5 * squares, 1.5 * squares], 1), np.where(np.tri(80), squares, np.nan)
    layouts = [squares, subjects.T, sessions, squares.transpose(1, 2, 0), np.triu(squares), blank_above]
    assert [*map(score, layouts), score(9 - squares, holds="similarities")] == pytest.approx([score(subjects)] * 7)
    for array, message in [
        (9 - squares, 'set holds = "similarities"'),
        (squares + np.triu(squares), "not symmetric"),
        (np.where(squares > 9, np.nan, squares), "have no value"),
        (squares[0, :70], r"shape is \(70, 80\)"),
        (np.zeros((80, 80)), "same value"),
    ]:
        with pytest.raises(InputError, match=message):
            score(array)


def test_tables_of_one_triangle_or_with_names_only_above(dataset, features, subjects, tmp_path):
    def score(rows):
        (tmp_path / "rdm.csv").write_text(csv_text(rows))
        return measured(dataset, features, kind="rsa", rdm=tmp_path / "rdm.csv")["rsa_spearman"]

    square, names = squareform(subjects[0]), [stimulus.image for stimulus in dataset.stimuli]
    lower = np.where(np.tri(80, k=-1), square.astype(str), "")
    named = [["", *names], *([name, *row] for name, row in zip(names, lower, strict=True))]
    tables = [lower, lower.T, named, [names[::-1], *square[::-1, ::-1]], [[f"V{n}" for n in range(80)], *square]]
    assert list(map(score, tables)) == pytest.approx([score(square)] * 5)


def test_a_column_that_counts_the_rows_is_no_feature(dataset, features, tmp_path):
    for header in ([], [["row", *map("f{}".format, range(12))]]):
        (tmp_path / "features.csv").write_text(csv_text([*header, *([at, *row] for at, row in enumerate(features))]))
        evaluation = parse_evaluation({"kind": "geometry", "embedding": tmp_path / "features.csv"})
        assert np.array_equal(evaluation.embedded(dataset.stimuli).values, features)


def test_neural_predictivity_and_its_ceiling(dataset, features, tmp_path):
    rng = np.random.default_rng(0)
    truth = features @ rng.normal(size=(12, 30))
    # Four repetitions with noise of four times the signal's variance have a reliability of a half.
    np.save(tmp_path / "sites.npy", recorded := truth + 2 * truth.std(axis=0) * rng.normal(size=(4, 80, 30)))
    section = {"kind": "neural", "recordings": tmp_path / "sites.npy", "components": 5}
    medians, mean = [], recorded.mean(axis=0)
    for train, test in parse_evaluation(section).folds(Bench(dataset)):
        predicted = PLSRegression(5, scale=False).fit(features[train], mean[train]).predict(features[test])
        medians.append(np.median(pearsonr(predicted, mean[test]).statistic))
        assert len(test) == 8 and not set(train) & set(test)
    found = measured(dataset, features, **section)
    assert found["neural_predictivity"] == pytest.approx(np.mean(medians)) and found["neural_predictivity"] > 0.4
    assert found["reliability"] == pytest.approx(0.5, abs=0.06)
    assert abs(measured(dataset, rng.normal(size=(80, 200)), **section)["neural_predictivity"]) < 0.2


def test_error_consistency_is_cohens_kappa():
    rng = np.random.default_rng(0)
    people, levels, questions = np.array(list(product(range(3), range(2), range(40)))).T
    questions = questions + 40 * levels
    ease = rng.random(80)
    theirs, ours = (rng.random(240) < ease[questions]).astype(float), (rng.random(80) < ease)[questions]

    def cell(values, person, level):
        return values[(people == person) & (levels == level)]

    expected = [np.mean([cohen_kappa_score(cell(theirs, p, n), cell(ours, p, n)) for n in (0, 1)]) for p in range(3)]
    score = consistency.with_model(people, levels, np.arange(240), theirs, ours)
    assert score.people == pytest.approx(expected) and score.value == pytest.approx(np.mean(expected))
    pairs = product([(0, 1), (0, 2), (1, 2)], (0, 1))
    expected = np.mean([cohen_kappa_score(cell(theirs, one, n), cell(theirs, other, n)) for (one, other), n in pairs])
    assert consistency.between_people(people, levels, questions, theirs) == pytest.approx(expected)
    assert consistency.with_model(people, levels, np.arange(240), np.ones(240), np.ones(240)) is None  # not 0 or 1


def test_equally_human_models_seldom_differ_in_error_consistency_and_others_do():
    rng = np.random.default_rng(0)

    def p_value(images, other_follows):
        people, questions = np.divmod(np.arange(10 * images), images)
        ease = rng.normal(0.5, 1, images)
        theirs = ease[questions] + rng.normal(0, 0.5, len(people)) > 0
        models = [(follows * ease + rng.normal(0, 1, images) > 0)[questions] for follows in (1, other_follows)]
        one, other = (consistency.with_model(people, 0 * people, questions, theirs, ours) for ours in models)
        differences = [one.value - other.value] * 2
        return paired_estimate(differences, 1e-4, (), one.parts - other.parts, one.people - other.people)[3]

    assert 0.01 < np.mean([p_value(32, 1) < 0.05 for _ in range(300)]) < 0.07
    assert np.mean([p_value(200, 0) < 0.05 for _ in range(30)]) > 0.9


def test_the_criterion_gets_most_training_trials_right():
    same = np.array([False, False, True, False, True, True, True])
    assert best_criterion(np.array([0.1, 0.2, 0.3, 0.3, 0.5, 0.6, 0.9]), same, ~same) == pytest.approx(0.25)


def test_all_corruptions_are_seeded_and_grow_with_severity(tmp_path):
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(0, 255, (16, 16, 3), np.uint8)).save(file := tmp_path / "image.png")
    assert set(corruptions.KINDS) == set(imagecorruptions.get_corruption_names())
    for kind in corruptions.KINDS:
        mild, again, severe = (corruptions.corrupted_jpeg(kind, severity, file) for severity in (1, 1, 5))
        assert mild == again != severe


def test_the_spose_embedding_predicts_things(real_data, tmp_path):
    folder = real_data / "things-triplets"
    responses = {"file": "test_10.txt", "task": "triplet", "format": "things", "items": "unique_id.txt"}
    imported = Recipe.model_validate({"name": "things", "responses": responses}, context={"folder": folder}).read(
        tmp_path
    )
    things = freeze(Edition("things"), imported.stimuli, imported.table, tmp_path, tmp_path)
    section = {"embedding": folder / "spose49-embeddings.npy", "order": folder / "unique_id.txt", "similarity": "dot"}
    assert round(measured(things, None, kind="triplets", **section)["triplet_accuracy"], 3) == 0.640
    assert read_triplets(things).votes.sum() == 50_000


def test_the_published_figures_of_the_92_images(real_data, tmp_path):
    folder = real_data / "brain-92"
    brain, rdms = datasets.untimed_dataset(StimuliSection(images=folder / "images.zip"), tmp_path), folder / "rdms.npz"

    def against(key, rdm):
        # Unit vectors whose cosine distances are a small multiple of the matrix.
        values, vectors = np.linalg.eigh(1 - 1e-3 * rdm / rdm.max())
        features = vectors * np.sqrt(values.clip(0))
        return measured(brain, features, kind="rsa", rdm=rdms, key=key, distance="cosine")

    monkey, human = (np.load(rdms)[key] for key in ("monkey_it", "human_it"))
    found = against("human_it", monkey)
    assert (found["rsa_spearman"], found["rsa_pearson"]) == pytest.approx((0.439, 0.491), abs=5e-4)
    for it, expected in ((human, 0.392), (monkey, 0.394)):
        found = against("behaviour_by_subject", it)
        assert found["rsa_spearman mean-matrix"] == pytest.approx(expected, abs=5e-4)
    assert found["lower ceiling"] == pytest.approx(0.48, abs=5e-3)
    found = against("human_it_by_subject_session", monkey)
    assert (found["lower ceiling"], found["upper ceiling"]) == pytest.approx((0.38, 0.66), abs=5e-3)
    animate = np.array([[at < 48, at >= 48] for at in range(92)], float)
    for key, expected in (("human_it", 0.588), ("monkey_it", 0.453)):
        found = measured(brain, animate, kind="rsa", rdm=rdms, key=key)
        assert found["rsa_spearman"] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(("first", "questions"), [("first", [0, 0, 0]), ("reference", [0, 0, 1])])
def test_another_reference_makes_another_question_of_the_same_images(first, questions):
    dataset = SimpleNamespace(manifest=SimpleNamespace(image_columns=[first, "second", "third"]))
    images = np.array([[0, 1, 2], [0, 2, 1], [1, 0, 2]])
    trials = {"images": images, "perturbation": np.full(3, ""), "level": np.zeros(3)}
    assert Questions(dataset, trials).numbers.tolist() == questions
