"""TrOCR (Li et al. 2021), or another vision encoder and text decoder, through transformers.

The decoder counts as part of the backbone: it is pretrained, and can write any text.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from PIL import Image
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoTokenizer, VisionEncoderDecoderModel
from transformers.utils import logging

from experiments.datasets.errors import InputError
from experiments.datasets.folder import SIMULATED_WARNING
from training.engine.model_choice import ModelChoice
from training.engine.models.architecture import Architecture, getting_weights

logging.disable_progress_bar()
logging.set_verbosity_error()


@dataclass(frozen=True)
class TrocrArchitecture(Architecture):
    config: Any
    processor: Any
    tokenizer: Any

    resampling = Image.Resampling.BILINEAR
    packages = ("torch", "transformers")
    pooling_code = """class Pooled(torch.nn.Sequential):
    def forward(self, images):
        return self[0](images).last_hidden_state.mean(1)

backbone = Pooled(model.encoder)
"""

    @classmethod
    def find(cls, choice: ModelChoice) -> Self:
        """Fetches the model's small files, and no weights."""
        if not choice.checkpoint and Path(choice.resolved).exists():
            raise InputError(f"train.models: the folder {choice.resolved!r} is in the way of the model of that name")
        with getting_weights(choice):
            config = AutoConfig.from_pretrained(_origin(choice), trust_remote_code=False)
            if config.model_type != "vision-encoder-decoder":
                raise InputError(
                    f"train.models: {choice.resolved!r} is a {config.model_type} model; names with a slash must be "
                    "encoder-decoders like TrOCR, and classifiers go by their timm names"
                )
            processor = AutoImageProcessor.from_pretrained(_origin(choice), trust_remote_code=False)
            tokenizer = AutoTokenizer.from_pretrained(_origin(choice), trust_remote_code=False)
        size, mean, std = config.encoder.image_size, tuple(processor.image_mean), tuple(processor.image_std)
        return cls(choice, size, size, mean, std, config, processor, tokenizer)

    def build(self, pretrained: bool) -> nn.Module:
        if not pretrained:
            return VisionEncoderDecoderModel(self.config)
        with getting_weights(self.choice):
            return self.load(_origin(self.choice))

    def load(self, folder: Path | str) -> nn.Module:
        loaded: Any = VisionEncoderDecoderModel.from_pretrained(
            folder, dtype="float32", output_loading_info=True, weights_only=True, trust_remote_code=False
        )
        model, loading = loaded
        if lacking := sorted(name for name in loading["missing_keys"] if ".pooler." not in name):
            raise InputError(f"train.models: the weights of {self.name!r} lack {lacking[0]}")
        return model

    def pooled(self, backbone: Any, images: Tensor) -> Tensor:
        return backbone.encoder(images).last_hidden_state.mean(1)

    def save(self, backbone: Any, folder: Path, *, simulated: bool) -> None:
        if simulated:
            backbone.config.simulated = SIMULATED_WARNING
        for part in (backbone, self.processor, self.tokenizer):
            part.save_pretrained(folder)

    def loading_code(self, folder: Path | None) -> str:
        origin = folder.as_posix() if folder else self.choice.resolved
        return (
            "from transformers import AutoTokenizer, VisionEncoderDecoderModel\n\n"
            f'model = VisionEncoderDecoderModel.from_pretrained("{origin}").eval()\n'
            f'tokenizer = AutoTokenizer.from_pretrained("{origin}")'
        )


def _origin(choice: ModelChoice) -> Path | str:
    if choice.checkpoint:
        return choice.checkpoint if choice.checkpoint.is_dir() else choice.checkpoint.parent
    return choice.resolved
