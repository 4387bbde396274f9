"""What both ways of reading text share."""

from collections.abc import Sequence
from functools import cached_property

from rapidfuzz.distance import Levenshtein
from torch import Tensor

from experiments.datasets.transcripts import plain
from training.engine.problems.problem import DatasetProblem, Marks
from training.engine.targets import text_of


class TextProblem(DatasetProblem):
    @cached_property
    def truths(self) -> list[str]:
        return list(map(text_of, self.dataset.stimuli))

    def _marks(self, losses: Tensor, rows: Tensor, readings: Sequence[str] | None) -> Marks:
        """Error rates are all edits over all the truth's length, and not a mean over lines."""
        ratios: dict[str, tuple[list[float], float]] = {"loss": ([losses.sum().item()], len(rows))}
        if readings is None:
            return Marks(ratios)
        readings, truths = list(map(plain, readings)), [self.truths[row] for row in rows.tolist()]
        for name, split in (("cer", list), ("wer", str.split)):
            edits = sum(Levenshtein.distance(*map(split, pair)) for pair in zip(truths, readings, strict=True))
            ratios[name] = ([edits], sum(len(split(truth)) for truth in truths))
        return Marks(ratios, [readings])
