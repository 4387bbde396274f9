"""What a whole sweep shares."""

from dataclasses import dataclass
from pathlib import Path

from experiments.datasets.progress import Progress
from training.engine.config import TrainSection
from training.engine.device import Hardware
from training.engine.events import Emit
from training.engine.team import Team


@dataclass(frozen=True)
class Workshop:
    train: TrainSection
    seed: int
    hardware: Hardware
    team: Team
    out: Path
    cache: Path
    simulated: bool
    emit: Emit
    progress: Progress
    scratch_name: str = ""

    @property
    def unfinished(self) -> Path:
        """Checkpoints and features, which go when the sweep is done."""
        return self.out / "unfinished"

    @property
    def scratch(self) -> Path:
        """For features, which another process in the same folder must not tidy away."""
        return self.unfinished / self.scratch_name
