"""The arms of a comparison: PERCEP-TL's, and those that learn from triplets. No torch."""

from dataclasses import dataclass, replace
from typing import Literal

Form = Literal["l1", "l2", "weighted"]
Method = Literal["original", "naive", "global", "glocal", "humanguidenet", "humanguidenet-no-triplets"]
ORIGINAL_ARM = "original"


@dataclass(frozen=True)
class Arm:
    description: str
    form: Form | None = None
    """Of the penalty, if there is one."""
    rts: Literal["none", "real", "shuffled", "constant"] = "none"
    dropout: bool = False
    soft_labels: bool = False
    method: Method | None = None
    """Of alignment with triplets."""

    @property
    def has_branch(self) -> bool:
        return self.method in ("humanguidenet", "humanguidenet-no-triplets")


PERCEP_ARMS = {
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

METHODS: dict[Method, str] = {
    "original": "The frozen backbone as it is.",
    "naive": "A linear map of its features that learns the triplets, with weights kept small.",
    "global": "The same, with the map kept near a multiple of the identity.",
    "glocal": "As global, and images also keep their nearest neighbours.",
    "humanguidenet": "A copy of the last block learns the triplets and class labels, beside the frozen one.",
    "humanguidenet-no-triplets": "The same copy learns the class labels alone.",
}
TRIPLET_ARMS: dict[str, Arm] = {method: Arm(text, method=method) for method, text in METHODS.items()}
for _name in ("naive", "global", "glocal", "humanguidenet"):
    _weighted = replace(TRIPLET_ARMS[_name], form="weighted")
    TRIPLET_ARMS |= {
        f"{_name}-rt": replace(_weighted, description=f"As {_name}, and quick answers weigh more.", rts="real"),
        f"{_name}-rt-shuffled": replace(
            _weighted, description="The same weights, dealt to the wrong triplets.", rts="shuffled"
        ),
    }
ARMS = PERCEP_ARMS | TRIPLET_ARMS
