"""The `[stimuli]` section: a folder or zip of images, and perhaps a table that describes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from experiments.datasets.errors import InputError
from experiments.datasets.image_names import SPLIT_WORDS, ImageNames, labels_and_splits
from experiments.datasets.images import open_images, store_images
from experiments.datasets.importing.iam import iam_rows, is_iam
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.records import Stimulus
from experiments.datasets.sections import ExistingPath, Section
from experiments.datasets.splits import assign_splits
from experiments.datasets.tables import read_table


class Shares(Section):
    val_share: float = Field(0.1, gt=0, lt=1)
    test_share: float = Field(0.2, gt=0, lt=1)

    @model_validator(mode="after")
    def _leave_training_images(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share leave nothing to train on")
        return self

    def split(self, stimuli: Sequence[Stimulus], seed: int, classmates: int = 1) -> list[Stimulus]:
        return assign_splits(stimuli, seed, self.val_share, self.test_share, classmates)


class StimuliSection(Shares):
    images: ExistingPath
    table: ExistingPath | None = None


@dataclass(frozen=True)
class StimulusSet:
    stimuli: list[Stimulus]
    names: ImageNames
    positions: dict[str, int]
    """From an image's full path to its place in `stimuli`."""

    def find(self, name: str) -> int | None:
        """The place of the image that a table names; None if the stimulus table leaves it out."""
        return self.positions.get(self.names.find(name))


def read_stimuli(
    section: StimuliSection, store: Path, progress: Progress = unwatched, damaged: list[str] | None = None
) -> StimulusSet:
    """Put the images in the store and describe them. Only splits that the user gave are filled in."""
    with open_images(section.images) as images:
        names = ImageNames(images)
        described = _describe(section, list(images), names)
        files = store_images(section.images, [images[path] for path in described], store, progress, damaged)
    stimuli = [replace(stimulus, file=file) for stimulus, file in zip(described.values(), files, strict=True)]
    return StimulusSet(stimuli, names, {path: position for position, path in enumerate(described)})


def list_stimuli(section: StimuliSection) -> dict[str, Stimulus]:
    """The same descriptions by path, without opening any image."""
    with open_images(section.images) as images:
        return _describe(section, list(images), ImageNames(images))


def _describe(section: StimuliSection, paths: list[str], names: ImageNames) -> dict[str, Stimulus]:
    described = {
        path: Stimulus(image=path, file="", label=label, split=split)
        for path, (label, split) in zip(paths, labels_and_splits(paths), strict=True)
    }
    return _apply_table(section.table, described, names) if section.table else described


def parse_split(cell: str) -> str:
    if cell and cell.casefold() not in SPLIT_WORDS:
        raise LookupError(f"split {cell!r} is not train, val or test")
    return SPLIT_WORDS.get(cell.casefold(), "")


def _apply_table(table: Path, described: dict[str, Stimulus], names: ImageNames) -> dict[str, Stimulus]:
    listed: dict[str, Stimulus] = {}
    label_spellings: dict[str, str] = {}
    rows = iam_rows(table) if is_iam(table) else read_table(table, ["image"], ["label", "text", "group", "split"])
    for line, row in rows:
        try:
            path = names.find(row["image"])
            row["split"] = parse_split(row.get("split", "")) or described[path].split
        except LookupError as error:
            raise InputError(f"{table}, line {line}: {error}") from None
        # `a` and `A` are two characters, but `cat` and `Cat` may be one class typed in two ways.
        label = row.get("label", "")
        if len(label) > 2 and (other := label_spellings.setdefault(label.casefold(), label)) != label:
            raise InputError(
                f"{table}, line {line}: the labels {label!r} and {other!r} differ only in letter case; "
                "spell them alike, or make them differ more"
            )
        stimulus = replace(described[path], generated=False, **row)
        if listed.setdefault(path, stimulus) != stimulus:
            raise InputError(f"{table}, line {line}: {row['image']!r} is listed twice, with different values")
    if not listed:
        raise InputError(f"{table}: lists no images")
    return dict(sorted(listed.items()))
