"""One backbone meeting one dataset: what all the runs there share, and how each is trained."""

import time
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from experiments.datasets.folder import PsychDataset
from experiments.datasets.progress import Progress
from experiments.datasets.records import SPLITS
from training.engine.arms import ARMS
from training.engine.config import DEFAULT_EPOCHS, Mode, TrainSection
from training.engine.device import Hardware
from training.engine.ease import ease_of, shuffled
from training.engine.evaluations.classification import loss_and_top1, outputs
from training.engine.events import Emit, Finished, Point, Run, Started
from training.engine.image_cache import decoded_images
from training.engine.inputs import Features, Images
from training.engine.loop import Examples, Schedule, fit
from training.engine.models.backbone import Architecture
from training.engine.models.head import Head
from training.engine.objectives.cross_entropy import CrossEntropy
from training.engine.objectives.psi import PsiLoss
from training.engine.results import RunRecord, run_folder
from training.engine.weights import save_run

HEAD_LEARNING_RATE = {"full": 1e-2, "head": 5e-3}
# Backbones with batch norm are insensitive to the scale of their weights, and bear larger steps.
BACKBONE_LEARNING_RATE = {True: 3e-4, False: 5e-5}
SCRATCH_LEARNING_RATE = 1e-3
SCALING_SAMPLE = 64


@dataclass(frozen=True)
class Workshop:
    """What a whole sweep shares."""

    train: TrainSection
    hardware: Hardware
    out: Path
    cache: Path
    simulated: bool
    emit: Emit
    progress: Progress


@dataclass(frozen=True)
class Classifier:
    backbone: nn.Module
    head: Head


@dataclass
class Stage:
    workshop: Workshop
    dataset: PsychDataset
    architecture: Architecture
    backbone: nn.Module
    """Never changed: runs in mode `full` train copies."""
    backbone_file: Path | None
    """Where the backbone's weights are saved; None if they are timm's own."""
    mode: Mode
    epochs: int | None
    learning_rate: float | None

    @cached_property
    def classes(self) -> list[str]:
        return sorted({stimulus.label for stimulus in self.dataset.stimuli})

    @cached_property
    def examples(self) -> Examples:
        workshop, architecture, stimuli = self.workshop, self.architecture, self.dataset.stimuli
        paths = [self.dataset.image_path(stimulus) for stimulus in stimuli]
        pixels = decoded_images(paths, architecture.image_size, workshop.cache, workshop.progress)
        images = Images(pixels, architecture.mean, architecture.std, architecture.crop_size, workshop.hardware)
        number_of = {label: number for number, label in enumerate(self.classes)}
        examples = Examples(
            images,
            torch.tensor([number_of[stimulus.label] for stimulus in stimuli]),
            {split: torch.tensor([at for at, s in enumerate(stimuli) if s.split == split]) for split in SPLITS},
        )
        if self.mode == "full":
            return examples
        return replace(examples, inputs=Features(self._features(examples, torch.arange(len(stimuli)))))

    def _features(self, examples: Examples, rows: Tensor) -> Tensor:
        workshop = self.workshop
        batch_size = min(workshop.train.batch_size, 256)
        return outputs(self.backbone, examples.inputs, rows, batch_size, workshop.hardware, workshop.progress)

    @cached_property
    def _training_features(self) -> Tensor:
        """Enough of them to centre and scale a head."""
        rows = self.examples.rows["train"]
        if self.mode == "head":
            return self.examples.inputs.batch(rows)
        sample = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:SCALING_SAMPLE]
        return self._features(self.examples, rows[sample])

    def untrained(self, seed: int) -> Classifier:
        # A network that trains from scratch soon leaves the scale of its first features behind.
        standardise = self.mode == "head" or self.workshop.train.pretrained
        head = Head(
            self._training_features, len(self.classes), torch.Generator().manual_seed(seed), standardise=standardise
        )
        return Classifier(self.backbone, head.to(self.workshop.hardware.device))

    @property
    def _rt_max_ms(self) -> float | None:
        return self.workshop.train.rt_max_ms or self.dataset.manifest.rt_ceiling_ms

    def _ease(self, rts: str, seed: int) -> Tensor:
        """NaN for every image that is held out or has no RT."""
        ease = np.array([(s.split == "train" and s.rt_ms) or np.nan for s in self.dataset.stimuli])
        if rts != "none":
            assert self._rt_max_ms is not None
            ease = ease_of(ease, self._rt_max_ms, self.workshop.train.ease)
        if rts == "shuffled":
            ease = shuffled(ease, np.random.default_rng(seed))
        return torch.from_numpy(ease).float()

    def _rates(self, classifier: Classifier) -> dict[nn.Module, float]:
        if self.mode == "head":
            return {classifier.head: self.learning_rate or HEAD_LEARNING_RATE["head"]}
        if not self.workshop.train.pretrained:
            return dict.fromkeys([classifier.backbone, classifier.head], self.learning_rate or SCRATCH_LEARNING_RATE)
        has_batch_norm = any(isinstance(part, nn.BatchNorm2d) for part in classifier.backbone.modules())
        rate = self.learning_rate or BACKBONE_LEARNING_RATE[has_batch_norm]
        return {classifier.backbone: rate, classifier.head: HEAD_LEARNING_RATE["full"]}

    def train(self, run: Run, start: Classifier, arm: str, epochs: int | None = None) -> tuple[Classifier, int]:
        """Train a copy of `start` with the objective of `arm`. Returns it, and the epoch that was kept."""
        workshop, settings = self.workshop, self.workshop.train
        trained = deepcopy(start) if self.mode == "full" else replace(start, head=deepcopy(start.head))
        rts = ARMS[arm].rts
        objective = CrossEntropy() if rts == "none" else PsiLoss(settings.psi_lambda, settings.psi_c)
        schedule = Schedule(
            epochs or self._epochs,
            settings.batch_size,
            settings.max_steps,
            settings.weight_decay,
            settings.augment,
            freeze_batch_norm=settings.pretrained and settings.freeze_batch_norm,
        )
        examples, rates = self.examples, self._rates(trained)

        def report(step: int, steps: int, epoch: float, values: dict[str, float]) -> None:
            workshop.emit(Point(run=run, step=step, steps=steps, epoch=epoch, values=values))

        workshop.emit(Started(run=run))
        ease = self._ease(rts, run.seed)
        model = nn.Sequential(*rates)
        return trained, fit(model, rates, examples, objective, ease, schedule, run.seed, workshop.hardware, report)

    @property
    def _epochs(self) -> int:
        return self.epochs or DEFAULT_EPOCHS[self.mode]

    def train_and_test(self, run: Run, start: Classifier, arm: str) -> None:
        workshop, began = self.workshop, time.monotonic()
        trained, best_epoch = self.train(run, start, arm)
        rates, rows = self._rates(trained), self.examples.rows["test"]
        logits = outputs(
            nn.Sequential(*rates), self.examples.inputs, rows, workshop.train.batch_size, workshop.hardware
        )
        record = RunRecord(
            run=run,
            metrics={"top1": loss_and_top1(logits.cpu(), self.examples.targets[rows])[1]},
            test_images=len(rows),
            classes=self.classes,
            mode=self.mode,
            epochs=self._epochs,
            best_epoch=best_epoch,
            learning_rate=next(iter(rates.values())),
            image_size=self.architecture.image_size,
            crop_size=self.architecture.crop_size if self.mode == "full" and workshop.train.augment else None,
            rt_max_ms=None if ARMS[arm].rts == "none" else self._rt_max_ms,
            dataset_hash=self.dataset.hash,
            simulated=workshop.simulated,
            device=str(workshop.hardware),
            versions={package: version(package) for package in ("torch", "timm")},
            seconds=round(time.monotonic() - began, 2),
        )
        backbone = trained.backbone if self.mode == "full" else self.backbone_file
        save_run(run_folder(workshop.out, run), record, self.architecture, trained.head, backbone)
        workshop.emit(Finished(run=run, metrics=record.metrics))
