"""Writing a line token by token, with a pretrained decoder."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from training.engine import defaults
from training.engine.learner import Learner
from training.engine.models.trocr import TrocrArchitecture
from training.engine.objectives.penalty import Terms
from training.engine.objectives.sequence import PADDING, sequence_terms
from training.engine.problems.problem import Marks
from training.engine.problems.text import TextProblem


class Sequence(TextProblem):
    architecture: TrocrArchitecture

    defaults = defaults.SEQUENCE
    has_decoder = True
    augments = False  # a crop would cut off words

    def _tokens(self, rows: Tensor) -> list[list[int]]:
        """TrOCR was pretrained without a token for the beginning."""
        tokenizer, texts = self.architecture.tokenizer, [self.truths[row] for row in rows.tolist()]
        return [[*ids, tokenizer.eos_token_id] for ids in tokenizer(texts, add_special_tokens=False).input_ids]

    @cached_property
    def _generation(self) -> dict[str, Any]:
        """Greedy, and cut off well past the longest training line."""
        longest = max(map(len, self._tokens(self.rows["train"])))
        tokenizer, decoder = self.architecture.tokenizer, self.architecture.config.decoder
        return {
            "max_new_tokens": min(2 * longest, decoder.max_position_embeddings - 1),
            "num_beams": 1,
            "use_cache": True,
            "decoder_start_token_id": decoder.decoder_start_token_id,
            "eos_token_id": tokenizer.eos_token_id,
            "pad_token_id": tokenizer.pad_token_id,
        }

    def encode(self, backbone: Any, pictures: Tensor) -> Tensor:
        return backbone.encoder(pictures).last_hidden_state

    def _teacher_forced(self, learner: Learner, states: Tensor, rows: Tensor) -> Terms:
        labels = pad_sequence(list(map(torch.tensor, self._tokens(rows))), batch_first=True, padding_value=PADDING)
        labels = self.workshop.hardware.send(labels)
        # Padding comes last, where no real token attends to it.
        written = functional.pad(labels[:, :-1].clamp(min=0), (1, 0), value=self._generation["decoder_start_token_id"])
        model: Any = learner.backbone
        logits = model(encoder_outputs=(states,), decoder_input_ids=written, use_cache=False).logits
        return sequence_terms(logits, labels)

    def terms(self, learner: Learner, batch: Tensor, rows: Tensor) -> tuple[Terms, Tensor]:
        terms = self._teacher_forced(learner, learner.dropped_features(batch), rows)
        return terms, terms.task

    def mark(self, learner: Learner, batch: Tensor, rows: Tensor, *, final: bool) -> Marks:
        states = learner.features(batch)
        if not final:
            return self._marks(self._teacher_forced(learner, states, rows).task, rows, None)
        model: Any = learner.backbone
        tokens = model.generate(encoder_outputs=BaseModelOutput(states), **self._generation)
        readings = self.architecture.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return self._marks(torch.zeros(len(rows)), rows, readings)

    def using_code(self, head: Any) -> str:
        return f"""{self.architecture.preprocessing_code}settings = {self._generation}

def predict(image):
    tokens = model.generate(preprocess(image)[None], **settings)
    return " ".join(tokenizer.decode(tokens[0], skip_special_tokens=True).split())"""
