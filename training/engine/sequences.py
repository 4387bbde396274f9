"""Finding clips in a folder or zip that has a folder for each sequence of frames. No torch."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.image_names import in_natural_order, labels_and_splits
from experiments.datasets.records import SPLITS, Stimulus
from experiments.datasets.stimuli import Shares


def find_clips(source: Path, paths: Iterable[str], length: int, seed: int) -> tuple[list[str], dict[str, list[int]]]:
    """The frames in order, and for each split the places where its clips begin. No sequence is in two splits."""
    ordered = sorted(paths, key=in_natural_order)
    places, given = defaultdict(list), {}
    for at, (path, (_, split)) in enumerate(zip(ordered, labels_and_splits(ordered), strict=True)):
        folder = path.rpartition("/")[0]
        places[folder].append(at)
        given[folder] = split
    sequences = [Stimulus(folder, "", split=given[folder]) for folder in places if len(places[folder]) >= length]
    starts: dict[str, list[int]] = {split: [] for split in SPLITS}
    for sequence in Shares().split(sequences, seed):
        frames = places[sequence.image]
        starts[sequence.split] += frames[: len(frames) - length + 1 : length // 2]
    if not all(starts.values()):
        raise InputError(
            f"{source}: {len(sequences)} of its folders have {length} frames or more, which is too few to train, "
            "validate and test on; give each of at least six sequences a folder of its own"
        )
    return ordered, starts
