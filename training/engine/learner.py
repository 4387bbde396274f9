"""A network while it trains: one backbone, and a head for each member. Members see the same batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from training.engine.arms import Arm
from training.engine.events import Run
from training.engine.inputs.batches import Inputs
from training.engine.models.dropout import dropped
from training.engine.objectives.penalty import Penalised, weigh
from training.engine.tuning import Settings

if TYPE_CHECKING:
    from training.engine.problems.problem import Problem


@dataclass(frozen=True)
class Member:
    """One run with one choice of settings."""

    run: Run
    arm: Arm
    settings: Settings
    ease: Tensor
    """For every row of the dataset; NaN where there is no RT."""

    @property
    def objective(self) -> Penalised:
        error_factor = 1.0 if self.settings.psi_c is None else self.settings.psi_c
        return Penalised(self.settings.psi_lambda or 0.0, error_factor, self.arm.form or "l1")


class Learner(nn.Module):
    def __init__(
        self,
        problem: "Problem",
        inputs: Inputs,
        encode: Callable[[Any, Tensor], Tensor] | None,
        backbone: nn.Module | None,
        heads: Sequence[nn.Module],
        members: Sequence[Member],
    ) -> None:
        """Without `encode`, the inputs are features already. A backbone that trains serves one member alone."""
        super().__init__()
        self.problem, self.inputs, self._encode, self.members = problem, inputs, encode, members
        self.backbone = backbone
        self.heads: Any = nn.ModuleList(heads)
        device = problem.workshop.hardware.device
        coefficients = torch.tensor([member.objective.coefficients for member in members], device=device)
        self._coefficients = coefficients.T[..., None]
        soft = [[member.arm.soft_labels] for member in members]
        self.soft_labels = torch.tensor(soft, device=device) if [True] in soft else None

    @property
    def dropouts(self) -> list[float]:
        return [(member.settings.dropout or 0.0) * self.training for member in self.members]

    def features(self, batch: Tensor) -> Tensor:
        return self._encode(self.backbone, batch) if self._encode else batch

    def dropped_features(self, batch: Tensor) -> Tensor:
        """For a learner with one member."""
        (features,) = dropped(self.features(batch), self.dropouts).values()
        return features

    def forward(self, rows: Tensor, draws: Tensor | None) -> tuple[Tensor, Tensor]:
        """The sum of all losses, and 2 × members: the sums of the samples' weights and of their plain losses."""
        hardware = self.problem.workshop.hardware
        batch = self.inputs.batch(rows, draws)
        with hardware.autocast():
            terms, plain = self.problem.terms(self, batch, rows)
        ease = hardware.send(torch.stack([member.ease[rows] for member in self.members]))
        losses, weights = weigh(terms, ease, self._coefficients)
        return losses.sum(), torch.stack([weights, plain.detach().expand_as(weights)]).sum(-1)

    def parts(self, member: int) -> nn.ModuleDict:
        """What one member trains."""
        return nn.ModuleDict(
            {"head": self.heads[member]} | ({"backbone": self.backbone} if self.backbone is not None else {})
        )

    def state_of(self, member: int) -> dict[str, Tensor]:
        """All of that which can change."""
        parts = self.parts(member)
        return {name: value for name, value in parts.named_parameters() if value.requires_grad} | dict(
            parts.named_buffers()
        )

    @torch.no_grad()
    def restore(self, member: int, state: dict[str, Tensor]) -> None:
        for name, value in self.state_of(member).items():
            value.copy_(state[name])
