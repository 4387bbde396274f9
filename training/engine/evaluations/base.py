"""The interface of an evaluation. docs/architecture.md shows how to add one."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from experiments.datasets.errors import InputError
from experiments.datasets.folder import sha256_of
from experiments.datasets.matrices import read_matrix, rows_of_stimuli
from experiments.datasets.records import Stimulus
from experiments.datasets.sections import ExistingPath, Name, Section, fingerprint
from experiments.datasets.stimuli import StimuliSection
from training.engine.evaluations.bench import Bench, Floats, Pictures, Similarity, Subject
from training.engine.model_choice import Models
from training.engine.scores import Measurement

# Raise this when equal settings come to give other scores.
VERSION = 2
MAX_IMAGES = 200_000
WHICH_IMAGES = {"images", "table", "test_share", "dataset"}


class Reference(NamedTuple):
    """A value to hold models against, such as people's."""

    metric: str
    condition: str
    name: str
    value: float


class Description(NamedTuple):
    method: str
    references: Sequence[Reference] = ()
    classes: Sequence[str] = ()
    """Those of any maps."""


class Embedding(NamedTuple):
    """Features that were computed elsewhere, a row for each stimulus."""

    values: Floats
    similarity: Similarity
    classifier: None = None

    def features(self, pictures: Pictures) -> Floats:
        assert pictures.stimuli is not None
        return self.values[pictures.stimuli]

    def similarity_features(self, pictures: Pictures) -> Floats:
        return self.features(pictures)


class Evaluation(Section):
    """An `[[evaluate]]` section, with the keys and behaviour of one kind."""

    title: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    """Without the number that some end in."""
    alters_pictures: ClassVar[bool] = False

    kind: str
    name: Name
    images: ExistingPath | None = None
    table: ExistingPath | None = None
    test_share: Annotated[float, Field(gt=0, lt=0.9)] | None = None
    dataset: ExistingPath | None = None
    models: Models = []
    """Untouched ones, besides the sweep's."""
    embedding: ExistingPath | None = None
    similarity: Similarity = "cosine"
    """Of the embedding."""
    order: ExistingPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _named_for_its_kind(cls, given: Any) -> Any:
        return {"name": cls.model_fields["kind"].default} | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.images and self.dataset:
            raise ValueError("give `images` or a frozen `dataset`, and not both")
        if (self.table or self.test_share) and not self.images:
            raise ValueError("`table` and `test_share` need `images`")
        if self.embedding and self.alters_pictures:
            raise ValueError(f"{self.kind!r} shows the model altered pictures, which an `embedding` cannot see")
        if self.similarity != "cosine" and not self.embedding:
            raise ValueError("`similarity` is that of an `embedding`, and there is none")
        return self

    @abstractmethod
    def describe(self, bench: Bench) -> Description:
        """Raises InputError if the bench does not suit. It must be quick: forms call it before they queue a sweep."""

    @abstractmethod
    def measure(self, subject: Subject, bench: Bench) -> Measurement: ...

    def check(self, stimuli: Sequence[Stimulus], task: str, *, has_models: bool) -> None:
        """What can be refused before any answer has been collected."""
        if has_models and not all(stimulus.file for stimulus in stimuli):
            raise self.refusal("its stimuli are known only by name; a model needs their images, or give an `embedding`")
        if len(stimuli) > MAX_IMAGES:
            raise self.refusal(f"it has {len(stimuli):,} images, and the limit is {MAX_IMAGES:,}")
        if self.embedding:
            self.embedded(stimuli)

    @property
    def heading(self) -> str:
        return f"evaluate {self.name!r}" + f" ({self.kind})" * (self.name != self.kind)

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.heading}: {reason}")

    def embedded(self, stimuli: Sequence[Stimulus]) -> Embedding:
        assert self.embedding
        values, names, _ = read_matrix(self.embedding)
        if values.ndim != 2 or not np.isfinite(values).all():
            raise InputError(f"{self.embedding}: should be stimuli × features, with no value missing")
        values = values[self.rows_in(self.embedding, len(values), names, stimuli)]
        for empty in np.flatnonzero(~values.any(axis=1))[: int(self.similarity == "cosine")]:
            raise InputError(
                f"{self.embedding}: the row of {stimuli[empty].image!r} is all zeros, and so has no cosine"
            )
        return Embedding(values, self.similarity)

    def rows_in(self, file: Path, count: int, names: list[str], stimuli: Sequence[Stimulus]) -> NDArray[np.int64]:
        return rows_of_stimuli(file, count, names, self.order, stimuli)

    @property
    def stimuli(self) -> StimuliSection | None:
        given = {key: value for key in ("images", "table", "test_share") if (value := getattr(self, key))}
        return StimuliSection.model_validate(given) if given else None

    @property
    def attachments(self) -> dict[str, Path]:
        """The files that it reads, other than images and models."""
        return {key: value for key, value in self if isinstance(value, Path) and key not in WHICH_IMAGES}

    @property
    def reads_rows(self) -> bool:
        """Whether one of those has a row for each stimulus."""
        return bool(self.attachments.keys() - {"coarse", "order"})

    def identity(self, dataset_hash: str) -> str:
        """Equal for two evaluations only if they give a model the same scores."""
        settings = self.model_dump(mode="json", exclude={"name", *WHICH_IMAGES, *self.attachments})
        files = {key: sha256_of(path) for key, path in self.attachments.items()}
        weights = [sha256_of(file) for model in self.models for file in model.files]
        return fingerprint(VERSION, settings, files, weights, dataset_hash)
