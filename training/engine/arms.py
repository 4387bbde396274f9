"""The arms of a PERCEP-TL comparison. No torch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Arm:
    description: str
    rts: Literal["none", "real", "shuffled"]


ARMS = {
    "control": Arm("Cross-entropy alone.", rts="none"),
    "psi": Arm("Adds the ψ penalty, weighted by each image's RT.", rts="real"),
    "psi-shuffled": Arm("The same penalty, with the RTs dealt to the wrong images.", rts="shuffled"),
}
