"""Designs to start from. Where a paper does not give a setting, it is Fechner's default."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    title: str
    design: dict[str, Any]


PRESETS = {
    "psych-omniglot": Preset(
        "Psych-Omniglot: same or different, under blur",
        {"task": "2afc", "perturbations": [{"kind": "blur", "levels": [0, 1, 2, 3, 4, 5]}]},
    ),
    "psych-imagenet": Preset(
        "Psych-ImageNet: the match among five, or none", {"task": "matching", "candidates": 5, "none_share": 0.5}
    ),
    "psych-iam": Preset("Psych-IAM: timed lines of handwriting", {"task": "transcription"}),
    "things": Preset("THINGS: the odd one of three objects", {"task": "triplet", "judgments_per_stimulus": 60}),
    "geirhos": Preset(
        "Geirhos et al. (2019): 200 ms, a mask, and 16 classes",
        {"task": "naming", "exposure_ms": 200, "mask_ms": 200, "deadline_ms": 1900, "block_size": 256},
    ),
}
