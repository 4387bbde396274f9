"""Reading a frozen Psych-* folder. The format is described in docs/datasets.md."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.records import LabelledStimulus

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
STIMULI = "stimuli.jsonl"
SIMULATED_WARNING = "Made from simulated participants. This tests the software, and is no evidence about people."


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    task: str
    simulated: bool
    seed: int
    images: dict[str, int]
    """By split."""
    classes: int
    participants: int
    trials: int
    exclusions: dict[str, int]
    images_with_rt: int
    rt_label: str
    rt_ceiling_ms: float | None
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
            manifest = Manifest.model_validate_json((self.folder / MANIFEST).read_bytes())
        except (OSError, ValidationError):
            raise InputError(f"{self.folder}: this is not a Psych dataset; it has no valid {MANIFEST}") from None
        if manifest.format_version > FORMAT_VERSION:
            raise InputError(f"{self.folder}: made by a newer Fechner (format {manifest.format_version}); upgrade")
        return manifest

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

    def verify(self) -> None:
        """Refuse a folder that has changed since it was frozen."""
        name = self.manifest.name
        try:
            for line in (self.folder / CHECKSUMS).read_text(encoding="utf-8").splitlines():
                digest, file = line.split("  ", 1)
                if sha256_of(self.folder / file) != digest:
                    raise InputError(f"{name}: {self.folder / file} has changed since the dataset was frozen")
        except OSError as error:
            raise InputError(f"{name}: {error.filename}: {error.strerror}") from None
