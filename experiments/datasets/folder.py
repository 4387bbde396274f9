"""Reading a frozen Psych-* folder. The format is described in docs/datasets.md."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.psychometric import Curve
from experiments.datasets.records import LabelledStimulus
from experiments.datasets.reliability import NoiseCeiling, Reliability
from experiments.datasets.sections import Section

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
STIMULI = "stimuli.jsonl"
TRIALS_CSV = "data/description-trials_data.csv"
STIMULI_CSV = "data/description-stimuli_data.csv"
SIMULATED_WARNING = "Made from simulated participants. This tests the software, and is no evidence about people."
# Nothing that a folder from elsewhere lists may lie outside it.
CHECKSUM_LINE = re.compile(r"([0-9a-f]{64})  ((?:[a-z]+/)?\w[\w.-]*)")


class Publication(Section):
    """The `[publication]` section: what only the researcher knows."""

    authors: list[str] = []
    license: Annotated[str, Field(pattern=r"^[\w.+-]*$")] = ""
    citation: str = ""
    description: str = ""


class Statistics(BaseModel):
    """Of the trials that count, in all splits. They describe the data, and training uses none of them."""

    misses: int
    accuracy: float | None
    median_rt_ms: float | None
    reliability: Reliability | None
    noise_ceiling: NoiseCeiling | None
    curves: list[Curve]


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    name: Annotated[str, Field(max_length=100)]
    version: int
    task: str
    image_columns: list[str]
    simulated: bool
    seed: int
    images: dict[str, int]
    """By split."""
    has_pictures: bool
    classes: int
    participants: int
    """0 if the data does not say who answered."""
    trials: int
    exclusions: dict[str, int]
    images_with_rt: int
    rt_label: str
    rt_ceiling_ms: float | None
    statistics: Statistics
    publication: Publication
    notes: list[str]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class PsychDataset:
    folder: Path

    @cached_property
    def manifest(self) -> Manifest:
        try:
            stored = json.loads((self.folder / MANIFEST).read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.folder}: made by a newer Fechner (format {stored['format_version']}); upgrade")
            return Manifest.model_validate(stored)
        except (OSError, ValueError, LookupError, TypeError, ValidationError):
            raise InputError(f"{self.folder}: this is not a Psych dataset; it has no valid {MANIFEST}") from None

    @cached_property
    def hash(self) -> str:
        """Identifies the whole folder: it is the hash of the list of every file's hash."""
        return sha256_of(self.folder / CHECKSUMS)

    @cached_property
    def stimuli(self) -> list[LabelledStimulus]:
        with (self.folder / STIMULI).open(encoding="utf-8") as lines:
            return [LabelledStimulus(**json.loads(line)) for line in lines]

    def image_path(self, stimulus: LabelledStimulus) -> Path:
        return self.folder / "images" / stimulus.file

    def trials(self, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        """Every trial, split by split, without holding them all in memory."""
        from pyarrow import parquet  # 40 MB that a web server seldom needs

        for path in sorted(self.folder.glob("parquet/trials-*.parquet")):
            with parquet.ParquetFile(path) as file:
                for batch in file.iter_batches(10_000, columns=columns):
                    yield from batch.to_pylist()

    def counted_trials(self, columns: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The trials that are not excluded, by column. Columns that this dataset lacks are left out.

        `images` has the positions of the stimuli shown, and `participant` a number for each person.
        """
        import pyarrow
        from pyarrow import compute, parquet

        shown, parts = self.manifest.image_columns, []
        for path in sorted(self.folder.glob("parquet/trials-*.parquet")):
            with parquet.ParquetFile(path) as file:
                present = [name for name in columns if name in file.schema_arrow.names]
                part = file.read([*present, *shown, "excluded"])
            parts.append(part.filter(compute.equal(part["excluded"], "")))
        table = pyarrow.concat_tables(parts)
        names = pyarrow.array([stimulus.image for stimulus in self.stimuli])
        found = {"images": np.stack([compute.index_in(table[name], names).to_numpy() for name in shown], 1).astype(int)}
        for name in present:
            column = table[name]
            if name == "participant":
                column = compute.index_in(column, compute.unique(column))
            found[name] = column.to_numpy()
        return found

    def counted_participants(self) -> set[str]:
        """Those with a trial that is not excluded."""
        from pyarrow import parquet

        files = self.folder.glob("parquet/trials-*.parquet")
        tables = (parquet.read_table(path, columns=["participant"], filters=[("excluded", "=", "")]) for path in files)
        return {name for table in tables for name in table["participant"].unique().to_pylist()}

    def has_participant(self, pseudonym: str) -> bool:
        return any(trial["participant"] == pseudonym for trial in self.trials(["participant"]))

    def verify(self, only: Callable[[str], bool] | None = None, digest: Callable[[Path], str] = sha256_of) -> list[str]:
        """Refuse a folder that has changed since it was frozen. Returns its files, of which `only` some may be read."""
        name, files = self.manifest.name, [CHECKSUMS]
        try:
            for line in (self.folder / CHECKSUMS).read_text(encoding="utf-8").splitlines():
                if not (listed := CHECKSUM_LINE.fullmatch(line)):
                    raise InputError(f"{name}: {CHECKSUMS} has a line that names no file of a dataset: {line!r:.120}")
                if (not only or only(listed[2])) and digest(self.folder / listed[2]) != listed[1]:
                    raise InputError(f"{name}: {self.folder / listed[2]} has changed since the dataset was frozen")
                files.append(listed[2])
            needed = {MANIFEST, STIMULI} | {f"images/{stimulus.file}" for stimulus in self.stimuli if stimulus.file}
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{name}: the dataset is damaged: {error}") from None
        if unlisted := needed.difference(files):
            raise InputError(f"{name}: {CHECKSUMS} does not list {unlisted.pop()!r}")
        return files
