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
        pairs = list(zip(truths, readings, strict=True))
        in_words = [(truth.split(), reading.split()) for truth, reading in pairs]
        ratios |= {"cer": _edits(pairs), "wer": _edits(in_words)}
        return Marks(ratios, [readings])


def _edits(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> tuple[list[float], float]:
    return [sum(Levenshtein.distance(*pair) for pair in pairs)], sum(len(truth) for truth, _ in pairs)
