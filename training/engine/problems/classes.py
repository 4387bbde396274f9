"""Telling classes apart."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from training.engine import defaults
from training.engine.learner import Learner
from training.engine.models.head import Head, logits_of
from training.engine.objectives.penalty import Terms
from training.engine.objectives.predictive import predictive_terms
from training.engine.objectives.psi import class_terms
from training.engine.objectives.soft_labels import soft_cross_entropy
from training.engine.problems.problem import DatasetProblem, Marks


class Classes(DatasetProblem):
    defaults = defaults.CLASSES
    is_pooled = True

    @cached_property
    def truths(self) -> list[str]:
        return [stimulus.label for stimulus in self.dataset.stimuli]

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.truths))

    @cached_property
    def _targets(self) -> Tensor:
        return torch.tensor([self._number_of[label] for label in self.truths])

    def new_head(self, features: Tensor, *, standardise: bool) -> nn.Module:
        return Head(features[:, 0], len(self.classes), standardise=standardise)

    def head_weights(self, head: Head) -> dict[str, Tensor]:
        return head.as_linear()

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        logits = logits_of(learner.heads, learner.features(batch)[:, 0], learner.dropouts)
        targets = self.workshop.hardware.send(self._targets[rows])
        terms = class_terms(logits, targets)
        return self._softened(terms, terms.task, learner, logits, rows), terms.task

    def _softened(self, terms: Terms, hard: Tensor, learner: Learner, logits: Tensor, rows: Tensor) -> Terms:
        """With people's answers in place of the `hard` cross-entropy, for the members that learn those."""
        if learner.soft_labels is None:
            return terms
        choices = torch.zeros(len(rows), len(self.classes))
        votes = choices.numpy()
        for at, row in enumerate(rows.tolist()):
            for answer, count in self.dataset.stimuli[row].choices.items():
                if answer in self._number_of:
                    votes[at, self._number_of[answer]] = count
        soft = soft_cross_entropy(logits, *map(self.workshop.hardware.send, (self._targets[rows], choices)))
        return terms._replace(task=terms.task + torch.where(learner.soft_labels, soft - hard, 0))

    def mark(self, learner: Learner, batch: Tensor, rows: Tensor, *, final: bool) -> Marks:
        logits = logits_of(learner.heads, learner.features(batch)[:, 0], learner.dropouts).cpu()
        terms = class_terms(logits, self._targets[rows])
        sums = {"loss": terms.task.sum(1), "top1": (1 - terms.error).sum(1)}
        answers = [[self.classes[at] for at in of_head] for of_head in logits.argmax(-1).tolist()] if final else []
        return Marks({name: (total.tolist(), len(rows)) for name, total in sums.items()}, answers)

    def using_code(self, head: Head) -> str:
        (classes, width), architecture = head.weight.shape, self.architecture
        opening = architecture.preprocessing_code + architecture.pooling_code
        return f"""{opening}head = torch.nn.Linear({width}, {classes})
head.load_state_dict(load_file("head.safetensors"))
classes = json.loads(Path("run.json").read_bytes())["classes"]
model = torch.nn.Sequential(backbone, head).eval()

@torch.no_grad()
def predict(image):
    return classes[model(preprocess(image)[None]).argmax()]"""


class PredictedClasses(Classes):
    """PredNet goes on predicting the drifting image while it learns the classes."""

    defaults = replace(defaults.CLASSES, psi_lambda=0.1, rates={"full": 3e-4, "lora": 1e-3, "head": 5e-3})

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        prednet: Any = learner.backbone
        steps = prednet.watch_still(batch)
        (logits,) = logits_of(learner.heads, prednet.read_out(steps), learner.dropouts)
        targets = self.workshop.hardware.send(self._targets[rows])
        terms = predictive_terms(steps, self.workshop.train.prednet.penalty, logits, targets)
        hard = class_terms(logits, targets).task
        return self._softened(terms, hard, learner, logits, rows), hard
