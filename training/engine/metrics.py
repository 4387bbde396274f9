"""The measures that results hold. No torch."""

from typing import NamedTuple


class Metric(NamedTuple):
    title: str
    higher_is_better: bool


METRICS = {
    "top1": Metric("Top-1 accuracy", True),
    "cer": Metric("Character error rate", False),
    "wer": Metric("Word error rate", False),
    "next_frame_mse": Metric("Mean squared error of the foreseen frame", False),
    "last_frame_mse": Metric("Mean squared error of copying the last frame", False),
}
