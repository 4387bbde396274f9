"""Settings that give a sound result without tuning, for each thing that can be learnt. No torch."""

from dataclasses import dataclass

from training.engine.config import Mode


@dataclass(frozen=True)
class Defaults:
    epochs: dict[Mode, int]
    batch_size: int
    psi_lambda: float
    rates: dict[Mode, float]
    """Of the backbone, the adapters or the head, whichever the mode is named for."""
    batch_norm_rate: float
    """Backbones with batch norm are insensitive to the scale of their weights, and bear larger steps."""
    scratch_rate: float
    head_rate: float
    """Of a new head on a pretrained backbone that trains too."""
    max_gradient_norm: float | None = None
    weight_decay: float = 0.01
    decays_through_gradient: bool = False
    """As Adam does, and not AdamW."""
    restart_epochs: int | None = None
    """A cosine with restarts, stepped by epoch, in place of a warm-up and one decay."""


CLASSES = Defaults(
    epochs={"full": 10, "lora": 10, "head": 30},
    batch_size=32,
    psi_lambda=1.0,
    rates={"full": 5e-5, "lora": 1e-3, "head": 5e-3},
    batch_norm_rate=3e-4,
    scratch_rate=1e-3,
    head_rate=1e-2,
)
CTC = Defaults(
    epochs={"full": 30, "lora": 30, "head": 15},
    batch_size=8,
    psi_lambda=0.1,
    rates={"full": 1e-4, "lora": 1e-3, "head": 2e-3},
    batch_norm_rate=3e-4,
    scratch_rate=2e-3,
    head_rate=2e-3,
    max_gradient_norm=1.0,
)
SEQUENCE = Defaults(
    epochs={"full": 5, "lora": 5, "head": 5},
    batch_size=8,
    psi_lambda=0.1,
    rates={"full": 2e-5, "lora": 3e-4, "head": 2e-5},
    batch_norm_rate=2e-5,
    scratch_rate=1e-3,
    head_rate=2e-5,
    max_gradient_norm=1.0,
)
# For triplets, `batch_size` is theirs.
LINEAR_MAP = Defaults(
    epochs={"head": 10},
    batch_size=256,
    psi_lambda=1.0,
    rates={"head": 3e-4},
    batch_norm_rate=3e-4,
    scratch_rate=3e-4,
    head_rate=3e-4,
    weight_decay=0.0,
)
HUMANGUIDENET = Defaults(
    epochs={"head": 10},
    batch_size=64,
    psi_lambda=1.0,
    rates={"head": 5e-4},
    batch_norm_rate=1e-4,
    scratch_rate=5e-4,
    head_rate=5e-4,
    max_gradient_norm=1.0,
    weight_decay=1e-5,
    decays_through_gradient=True,
    restart_epochs=30,
)
STRENGTHS = {"naive": [0.001, 0.01, 0.1], "global": [0.1, 1.0, 10.0], "glocal": [0.1, 1.0, 10.0]}
