"""Taking in an upload of images, with all that a researcher should know about them before paying anybody."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.images import of_other_formats
from experiments.datasets.progress import Progress
from experiments.datasets.records import Stimulus
from experiments.datasets.stimuli import StimuliSection, read_stimuli

SHOWN = 12
SMALL_CLASS = 5


class Problem(NamedTuple):
    text: str
    positions: Sequence[int] = ()
    """Of the first few stimuli that have it."""


def read_gallery(section: StimuliSection, store: Path, progress: Progress) -> tuple[list[Stimulus], dict[str, Any]]:
    """From a zip. Images that cannot be read are left out, and listed."""
    damaged: list[str] = []
    stimuli = [stimulus for stimulus in read_stimuli(section, store, progress, damaged).stimuli if stimulus.file]
    if not stimuli:
        raise InputError(f"{section.images}: cannot read {first_few(damaged)}")
    damaged += [f"{path!r} (save it as PNG or JPEG)" for path in of_other_formats(section.images)]
    return stimuli, describe_gallery(stimuli, store, damaged)


def describe_gallery(stimuli: Sequence[Stimulus], store: Path, damaged: Sequence[str] = ()) -> dict[str, Any]:
    sizes = []
    for stimulus in stimuli:
        with Image.open(store / stimulus.file) as image:
            sizes.append(image.size)
    return {
        "images": len(stimuli),
        "classes": len({stimulus.label for stimulus in stimuli} - {""}),
        "texts": sum(bool(stimulus.text) for stimulus in stimuli),
        "damaged": len(damaged),
        "problems": [(text, list(at[:SHOWN])) for text, at in _problems(stimuli, sizes, damaged)],
    }


def _problems(stimuli: Sequence[Stimulus], sizes: list[tuple[int, int]], damaged: Sequence[str]) -> Iterator[Problem]:
    if damaged:
        yield Problem(f"Unreadable, and left out ({len(damaged):,}): {first_few(sorted(damaged), SHOWN)}.")
    copies = defaultdict(list)
    for at, stimulus in enumerate(stimuli):
        copies[stimulus.file].append(at)
    for is_mixed, words in ((True, "The same file in several classes"), (False, "The same file under several names")):
        groups = [g for g in copies.values() if g[1:] and (len({stimuli[at].label for at in g}) > 1) == is_mixed]
        if groups:
            yield Problem(f"{words} ({len(groups):,}). Copies stay in one split.", [at for g in groups for at in g])
    unlabelled = [at for at, stimulus in enumerate(stimuli) if not (stimulus.label or stimulus.text)]
    if unlabelled:
        some = unlabelled if len(unlabelled) < len(stimuli) else []
        yield Problem(f"No label ({len(unlabelled):,}). Only triplets and transcription work without labels.", some)
    counts = Counter(stimulus.label for stimulus in stimuli if stimulus.label)
    if small := sorted(label for label, count in counts.items() if count < SMALL_CLASS):
        yield Problem(f"Classes of fewer than {SMALL_CLASS} images, too few to reach every split: {first_few(small)}.")
    usual, count = Counter(sizes).most_common(1)[0]
    if count < len(sizes):
        sides = sorted(map(max, sizes))
        yield Problem(
            f"Sizes differ, from {sides[0]:,} to {sides[-1]:,} pixels on the longer side; {count:,} are {usual[0]} × "
            f"{usual[1]}. Size or sharpness could give an answer away.",
            [at for at, size in enumerate(sizes) if size != usual],
        )
