"""What the evaluations on class labels share."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.importing.cells import ClassNames
from experiments.datasets.records import Stimulus
from experiments.datasets.sections import ExistingPath, as_list, require_distinct
from experiments.datasets.tables import read_table
from training.engine.evaluations.base import Evaluation
from training.engine.evaluations.bench import Bench, Classifier, Floats, Subject
from training.engine.targets import require_classes

Counts = Annotated[
    list[Annotated[int, Field(ge=1, le=10_000)]],
    Field(min_length=1, max_length=20),
    BeforeValidator(as_list),
    AfterValidator(require_distinct),
]
PROBE = "A run that learnt these classes answers with its own head. Other models get a linear probe on clean images."


class OnClasses(Evaluation):
    coarse: ExistingPath | None = None

    def labels(self, stimuli: Sequence[Stimulus]) -> NDArray[np.str_]:
        fine = [stimulus.label for stimulus in stimuli]
        if not self.coarse:
            return np.array(fine)
        names, spellings = ClassNames(fine), dict[str, str]()
        coarse_of: dict[str, str] = {}
        for line, row in read_table(self.coarse, ["fine", "coarse"]):
            coarse = spellings.setdefault(row["coarse"].casefold(), row["coarse"])
            if coarse_of.setdefault(names.match(row["fine"], ""), coarse) != coarse:
                raise InputError(f"{self.coarse}, line {line}: {row['fine']!r} is in two coarse classes")
        if lacking := sorted({repr(label) for label in fine if not coarse_of.get(label)}):
            raise InputError(f"{self.coarse}: gives no coarse class for {first_few(lacking)}")
        return np.array([coarse_of[label] for label in fine])

    @property
    def needed_in_each_class(self) -> int:
        """Of images outside the test split."""
        return 1

    def check(self, stimuli: Sequence[Stimulus], task: str, *, has_models: bool) -> None:
        super().check(stimuli, task, has_models=has_models)
        require_classes(self.heading, stimuli)
        labels = self.labels(stimuli).tolist()
        counts = Counter(label for label, s in zip(labels, stimuli, strict=True) if s.split != "test")
        if len(counts) < 2:
            raise self.refusal("it needs at least two classes")
        label, fewest = counts.most_common()[-1]
        if fewest < self.needed_in_each_class:
            raise self.refusal(
                f"it needs {self.needed_in_each_class} training images of each class, and {label!r} has {fewest}"
            )

    def on_what(self, bench: Bench) -> str:
        labels = self.labels(bench.dataset.stimuli)
        if len(set(labels[bench.test])) < 2:
            raise self.refusal("fewer than two classes have a test image that the sweep does not train on")
        dropped = bench.dataset.manifest.images["test"] - len(bench.test)
        return (
            f"{len(bench.test):,} test images of {len(set(labels)):,} {'coarse ' * bool(self.coarse)}classes"
            + f", after leaving out {dropped:,} that the sweep trained on" * bool(dropped)
        )


@contextmanager
def quiet_probes() -> Iterator[None]:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the protocol stops at 500 iterations
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def fit_probe(features: Floats, labels: NDArray[Any], c: float = 1.0) -> Classifier:
    """L2 logistic regression. One SD scales all features, so that `c` means the same for any model."""
    from sklearn.linear_model import LogisticRegression

    # The intercept absorbs any centre. Each feature's own mean halves the iterations.
    mean, spread = features.mean(axis=0), features.std() or 1
    fitted = LogisticRegression(C=c, max_iter=500).fit((features - mean) / spread, labels)

    def logits(others: Floats) -> Floats:
        found = fitted.decision_function((others - mean) / spread)
        return found if found.ndim == 2 else np.stack([np.zeros_like(found), found], 1)

    return Classifier(fitted.classes_.tolist(), logits)


def classifier_of(subject: Subject, bench: Bench, labels: NDArray[np.str_]) -> Classifier:
    """It chooses among these labels only, whatever else a head has learnt."""
    classes = sorted(set(labels.tolist()))
    if (own := subject.classifier) and set(classes) <= set(own.classes):
        columns = list(map(own.classes.index, classes))
        return Classifier(classes, lambda features: own.logits(features)[:, columns])
    with quiet_probes():
        return fit_probe(subject.features(bench.pictures(bench.train)), labels[bench.train])


def is_right(classifier: Classifier, features: Floats, labels: NDArray[Any]) -> NDArray[np.bool_]:
    return np.array(classifier.classes)[classifier.logits(features).argmax(axis=1)] == labels
