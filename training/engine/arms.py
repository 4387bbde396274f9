"""The arms of a PERCEP-TL comparison. No torch."""

from dataclasses import dataclass
from typing import Literal

Form = Literal["l1", "l2", "weighted"]


@dataclass(frozen=True)
class Arm:
    description: str
    form: Form | None = None
    """Of the penalty, if there is one."""
    rts: Literal["none", "real", "shuffled", "constant"] = "none"
    dropout: bool = False
    soft_labels: bool = False


ARMS = {
    "control": Arm("The task's loss alone."),
    "l1": Arm("Adds the mean absolute logit, alike for every image.", "l1"),
    "l2": Arm("Adds the root mean square logit, alike for every image.", "l2"),
    "dropout": Arm("Drops out the features that the head reads.", dropout=True),
    "l1+dropout": Arm("Both l1 and dropout.", "l1", dropout=True),
    "psi": Arm("Adds the ψ penalty, weighted by each image's RT.", "l1", "real"),
    "psi+dropout": Arm("Both psi and dropout.", "l1", "real", dropout=True),
    "psi-shuffled": Arm("The ψ penalty, with the RTs dealt to the wrong images.", "l1", "shuffled"),
    "psi-constant": Arm("The ψ penalty, with the mean ease for every image that has an RT.", "l1", "constant"),
    "psi-weighted": Arm("Weights each image's loss by 1 + λψ, and adds no penalty.", "weighted", "real"),
    "psi-weighted-shuffled": Arm("The same weights, with the RTs dealt to the wrong images.", "weighted", "shuffled"),
    "psi-weighted-constant": Arm("The same weights, with the mean ease.", "weighted", "constant"),
    "soft-labels": Arm("Learns how often people gave each answer, in place of the label.", soft_labels=True),
}
DEFAULT_ARMS = ["control", "psi", "psi-shuffled", "psi-constant"]
