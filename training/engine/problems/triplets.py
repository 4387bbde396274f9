"""Learning from triplets on a frozen backbone. A row is a triplet, and a problem serves one arm."""

import inspect
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from experiments.datasets.folder import PsychDataset
from experiments.datasets.records import SPLITS
from experiments.datasets.triplets import Triplets
from training.engine import defaults
from training.engine.activations import Activations
from training.engine.arms import Arm
from training.engine.ease import ease_of
from training.engine.evaluations.bench import Floats, Similarity
from training.engine.evaluations.triplets import METRIC, matched_votes, measure_triplets, pair_similarities
from training.engine.learner import Learner
from training.engine.marking import Scores
from training.engine.models import aligned
from training.engine.objectives.glocal import distance_from_scaled_identity, local_loss, neighbour_logits
from training.engine.objectives.penalty import Terms, plain_terms
from training.engine.objectives.triplet import triplet_losses
from training.engine.problems.problem import Marks, Problem
from training.engine.results import TRIPLET_SEPARATOR
from training.engine.schedule import batches_per_pass

TRIPLETS_AT_ONCE = 4096
LISTED = 10_000


@dataclass(frozen=True)
class Images:
    """Some stimuli of a dataset, as a frozen backbone left them."""

    dataset: PsychDataset
    positions: list[int]
    table: Floats

    def rows(self, split: str) -> NDArray[np.int64]:
        return np.flatnonzero([self.dataset.stimuli[at].split == split for at in self.positions])


@dataclass
class TripletProblem(Problem):
    arm: Arm
    activations: Activations
    triplets: Triplets
    shown: Images
    labelled: Images | None

    is_pooled = True
    augments = False
    marks_at_once = True  # the same images come in many triplets
    similarity: ClassVar[Similarity]
    images_per_step: ClassVar[int] = 0
    """Beside the triplets', by default."""

    @cached_property
    def rows(self) -> dict[str, Tensor]:
        return {split: torch.from_numpy(self.triplets.rows(split)) for split in SPLITS}

    @property
    def pictures(self) -> "TripletProblem":
        return self

    def batch(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        """batch × 3 positions of stimuli."""
        return torch.from_numpy(self.triplets.images[rows.numpy()])

    @property
    def data_hash(self) -> str:
        return self.shown.dataset.hash

    @property
    def batch_size(self) -> int:
        return self.workshop.train.triplet_batch_size or self.defaults.batch_size

    @cached_property
    def steps_per_pass(self) -> int:
        return batches_per_pass(len(self.rows["train"]), self.batch_size)

    @property
    def steps_per_epoch(self) -> int:
        return self.steps_per_pass

    @property
    def epochs(self) -> int:
        """By default."""
        return self.defaults.epochs["head"]

    def ease(self) -> NDArray[np.float64]:
        return ease_of(self.triplets.slowness, 0, "rank")

    def frozen(self, images: Images, rows: NDArray[Any]) -> Tensor:
        return self.workshop.hardware.send(torch.from_numpy(images.table[rows, : self.activations.width]))

    @abstractmethod
    def head(self) -> nn.Module: ...

    def embed(self, head: Any, rows: NDArray[Any]) -> Tensor:
        """The similarity features of these stimuli."""
        with self.in_full_precision():
            return head(self.frozen(self.shown, rows)).similarity_features

    def in_full_precision(self) -> torch.autocast:
        """In bf16, close similarities would tie."""
        return torch.autocast(self.workshop.hardware.device.type, enabled=False)

    @property
    def temperature(self) -> float | None:
        return self.workshop.train.alignment.temperature if self.similarity == "cosine" else None

    @cached_property
    def _usual_votes(self) -> float:
        return float(self.triplets.votes[self.triplets.rows("train")].sum(axis=1).mean(dtype=float))

    def _losses(self, embedded: Tensor, places: Tensor, rows: Tensor) -> Tensor:
        send = self.workshop.hardware.send
        # Unlike that of indexing, this gradient is summed in one order on a CPU.
        triplets = embedded.index_select(0, send(places.flatten())).unflatten(0, (-1, 3))
        votes = send(torch.from_numpy(self.triplets.votes[rows.numpy()]))
        with self.in_full_precision():
            return triplet_losses(triplets, votes, anchored=self.triplets.anchored, temperature=self.temperature)

    def triplet_term(self, head: nn.Module, batch: Tensor, rows: Tensor) -> Tensor:
        """Its mean over a batch is that over answers. Each image is embedded once."""
        images, places = batch.unique(return_inverse=True)
        return self._losses(self.embed(head, images.numpy()), places, rows) / self._usual_votes

    def images_in_a_step(self, pool: NDArray[np.int64]) -> int:
        return min(self.workshop.train.batch_size or self.images_per_step, len(pool))

    def drawn(self, pool: NDArray[np.int64], triplets: int) -> NDArray[np.int64]:
        """Images to go with so many triplets of a step. They follow from the seed that the step has set."""
        whole = self.images_in_a_step(pool)
        count = round(whole * triplets * self.steps_per_pass / len(self.rows["train"]))
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        return np.sort(rng.choice(pool, min(max(count, 2), whole), replace=False))

    def mark(self, learner: Learner, batch: Tensor, rows: Tensor, *, final: bool) -> Marks:
        (images, places), votes = batch.unique(return_inverse=True), self.triplets.votes[rows.numpy()]
        answers, losses, matched = float(votes.sum(dtype=float)), [], []
        for head in learner.heads:
            embedded = self.embed(head, images.numpy())
            parts = zip(places.split(TRIPLETS_AT_ONCE), rows.split(TRIPLETS_AT_ONCE), strict=True)
            loss = sum(self._losses(embedded, *part).sum().item() for part in parts) / answers
            losses.append(answers * self.validation_loss(head, loss))
            pairs = pair_similarities(embedded.cpu().numpy(), self.similarity, places.numpy(), self.triplets.anchored)
            matched.append(float(matched_votes(pairs, votes).sum()))
        return Marks({"loss": (losses, answers), METRIC: (matched, answers)})

    def validation_loss(self, head: Any, of_triplets: float) -> float:
        return of_triplets

    @torch.no_grad()
    def test(self, head: nn.Module) -> Scores:
        with self.workshop.hardware.autocast():
            embedded = self.embed(head.eval(), np.arange(len(self.shown.positions))).cpu().numpy()
        measurement, listed = (
            measure_triplets(embedded, self.similarity, self.triplets),
            self.triplets.rows("test")[:LISTED],
        )
        pairs = pair_similarities(embedded, self.similarity, self.triplets.images[listed], self.triplets.anchored)
        answers = {row: [self._names(row)[odd]] for row, odd in zip(listed.tolist(), pairs.argmax(axis=1), strict=True)}
        counts = dict.fromkeys(measurement.overall, float(len(self.rows["test"])))
        return Scores([measurement.overall], counts, answers, measurement)

    def _names(self, row: int) -> list[str]:
        return [self.shown.dataset.stimuli[at].image for at in self.triplets.images[row]]

    def listed(self, answers: dict[int, list[str]]) -> list[list[str]]:
        """An answer is the image that is left out of the similar pair. People's is that of most."""
        return [
            [TRIPLET_SEPARATOR.join(self._names(row)), self._names(row)[self.triplets.votes[row].argmax()], *answer]
            for row, answer in answers.items()
        ]

    def source_files(self) -> list[Path]:
        return [Path(inspect.getfile(aligned))]

    def using_code(self, head: Any) -> str:
        architecture, compared_by = self.architecture, "cosine" if self.temperature else "dot product"
        model = aligned_code(head, self.activations.width)
        return f"""{architecture.preprocessing_code}{architecture.pooling_code}{model}

@torch.no_grad()
def predict(image):
    # Classify by `.features`. Compare `.similarity_features` by their {compared_by}.
    return model.views(preprocess(image)[None])"""


def aligned_code(head: nn.Module, width: int) -> str:
    """Python that defines `model` from `backbone`."""
    name, arguments = type(head).__name__, ""
    if isinstance(head, aligned.HumanGuideNet):
        arguments = f"backbone, {width}, {head.classifier.out_features}, gated={head.gate is not None}"
    elif isinstance(head, aligned.LinearMap):
        arguments = str(width)
    loading = 'head.load_state_dict(load_file("head.safetensors"))\n' * bool(arguments)
    return (
        f"from aligned import AlignedModel, {name}\n\nhead = {name}({arguments})\n{loading}"
        "model = AlignedModel(backbone, head).eval()"
    )


class Original(TripletProblem):
    defaults = defaults.LINEAR_MAP
    similarity = "cosine"

    def head(self) -> nn.Module:
        return aligned.Untouched()

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        raise NotImplementedError("it takes no step")


class Mapped(TripletProblem):
    """The arms naive, global and glocal."""

    defaults = defaults.LINEAR_MAP
    similarity = "dot"
    images_per_step = 1024

    FEWEST_STEPS = 300

    @property
    def epochs(self) -> int:
        return max(super().epochs, -(-self.FEWEST_STEPS // self.steps_per_epoch))

    @cached_property
    def _trained_on(self) -> NDArray[np.int64]:
        return np.unique(self.triplets.images[self.triplets.rows("train")])

    @cached_property
    def _neighbours(self) -> tuple[Images, NDArray[np.int64]]:
        """Those whose neighbourhoods gLocal keeps."""
        return (self.labelled, self.labelled.rows("train")) if self.labelled else (self.shown, self._trained_on)

    def head(self) -> nn.Module:
        features = self.frozen(self.shown, self._trained_on)
        return aligned.LinearMap(self.activations.width, features.mean().item(), features.std().item() or 1.0)

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        plain = torch.stack([self.triplet_term(head, batch, rows) for head in learner.heads])
        size = torch.linalg.norm if self.arm.method == "naive" else distance_from_scaled_identity
        members = zip(learner.members, learner.heads, strict=True)
        penalties = torch.stack([(member.settings.strength or 0) * size(head.weight) for member, head in members])
        task, settings = plain, self.workshop.train.alignment
        if self.arm.method == "glocal":
            images, pool = self._neighbours
            frozen = self.frozen(images, self.drawn(pool, len(rows)))
            with self.in_full_precision():
                before = neighbour_logits(learner.heads[0].standardised(frozen), settings.tau).exp()
                local = torch.stack([local_loss(before, head(frozen).features, settings.tau) for head in learner.heads])
            task = (1 - settings.alpha) * plain + settings.alpha * local[:, None]
        return plain_terms(task + penalties[:, None]), plain

    def describe_inputs(self, *, augmented: bool) -> str:
        described = super().describe_inputs(augmented=augmented)
        if self.arm.method != "glocal":
            return described
        images, pool = self._neighbours
        count, name = self.images_in_a_step(pool), images.dataset.manifest.name
        return f"{described}; each step keeps the neighbours of {count:,} images of the dataset {name}"
