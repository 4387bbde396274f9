"""Low-rank adapters (Hu et al. 2021), through peft. They are merged afterwards, so that weights load without it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn


@contextmanager
def adapted(backbone: Any, rank: int) -> Iterator[None]:
    """Inside, only the adapters of `backbone` train."""
    from peft import LoraConfig, LoraModel  # it takes seconds to load

    # A decoder's output layer is also its embedding, which a merge would change.
    tied = backbone.get_output_embeddings() if hasattr(backbone, "get_output_embeddings") else None
    layers = [
        name
        for name, layer in backbone.named_modules()
        if type(layer) in (nn.Linear, nn.Conv2d) and getattr(layer, "groups", 1) == 1 and layer is not tied
    ]
    tuner = LoraModel(backbone, LoraConfig(r=rank, lora_alpha=rank, target_modules=layers), "default")
    yield
    tuner.merge_and_unload()
    backbone.requires_grad_(True)
