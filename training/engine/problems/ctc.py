"""Reading a line frame by frame, with connectionist temporal classification."""

from functools import cached_property
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from experiments.datasets.errors import InputError
from experiments.datasets.sections import fingerprint
from training.engine import defaults
from training.engine.inputs.lines import Lines, line_columns
from training.engine.learner import Learner
from training.engine.models import line_reader
from training.engine.models.line_reader import LineReader, columns
from training.engine.objectives.ctc import best_paths, ctc_terms
from training.engine.objectives.penalty import Terms
from training.engine.problems.problem import Marks
from training.engine.problems.text import TextProblem

FRAME_WIDTHS = (8, 4, 2)
MAX_CRAMPED_SHARE = 0.02


class Ctc(TextProblem):
    defaults = defaults.CTC

    @cached_property
    def pictures(self) -> Lines:
        sources = [(stimulus.image, self.dataset.image_path(stimulus)) for stimulus in self.dataset.stimuli]
        return Lines(self._decoded(fingerprint(self.files, "lines"), sources, line_columns), self.workshop.hardware)

    @cached_property
    def widths(self) -> Tensor:
        return self.pictures.widths

    @cached_property
    def classes(self) -> list[str]:
        """The blank, and the characters of the training lines. Any other in a test line counts as an error."""
        return ["", *sorted({character for row in self.rows["train"].tolist() for character in self.truths[row]})]

    @cached_property
    def frame_width(self) -> int:
        """The widest that leaves a frame for each character, and a blank between equal ones, in nearly all lines."""
        rows = self.rows["train"]
        texts = (self.truths[row] for row in rows.tolist())
        needed = torch.tensor([len(text) + sum(a == b for a, b in pairwise(text)) for text in texts])
        for width in FRAME_WIDTHS:
            if (self.widths[rows] // width < needed).float().mean() <= MAX_CRAMPED_SHARE:
                return width
        raise InputError(
            f"{self.dataset.manifest.name}: many images are too narrow for their text; each must show a single line"
        )

    def encode(self, backbone: nn.Module, pictures: Tensor) -> Tensor:
        return columns(backbone, pictures, self.frame_width)

    def new_head(self, features: Tensor, *, standardise: bool) -> nn.Module:
        return LineReader(features.shape[-1], len(self.classes))

    def _read(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Terms]:
        logits = learner.heads[0](learner.dropped_features(batch))
        texts = (self.truths[row] for row in rows.tolist())
        targets = [
            torch.tensor([self._number_of[known] for known in text if known in self._number_of], dtype=torch.long)
            for text in texts
        ]
        frames, lengths = self.widths[rows] // self.frame_width, torch.tensor(list(map(len, targets)))
        return logits, frames, ctc_terms(logits, pad_sequence(targets, batch_first=True), frames, lengths)

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        *_, terms = self._read(learner, batch, rows)
        return terms, terms.task

    def mark(self, learner: Learner, batch: Tensor, rows: Tensor, *, final: bool) -> Marks:
        logits, frames, terms = self._read(learner, batch, rows)
        readings = ["".join(self.classes[symbol] for symbol in path) for path in best_paths(logits, frames)]
        return self._marks(terms.task, rows, readings)

    def badness(self, validation: dict[str, float]) -> float:
        """The CTC loss turns upwards while readings still improve, so it only breaks ties."""
        return validation["cer"] + 1e-6 * validation["loss"]

    def describe_inputs(self, *, augmented: bool) -> str:
        warps = ", randomly warped in training" * augmented
        return f"lines {line_reader.HEIGHT} pixels high, at {self.frame_width} pixels a frame{warps}"

    def source_files(self) -> list[Path]:
        return [Path(line_reader.__file__)]

    def using_code(self, head: LineReader) -> str:
        return f"""from line_reader import LineReader, columns, line_pixels, standardised

backbone.eval()
head = LineReader({head.project.in_features}, {len(self.classes)}).eval()
head.load_state_dict(load_file("head.safetensors"))
symbols = json.loads(Path("run.json").read_bytes())["classes"]

@torch.no_grad()
def predict(image):
    logits = head(columns(backbone, standardised(line_pixels(image))[None], {self.frame_width}))
    return " ".join("".join(symbols[at] for at in logits[0].argmax(1).unique_consecutive()).split())"""
