"""Quicker ways to compute the same numbers. They leave a network's weights and their names as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from timm.layers import Attention
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from training.engine.device import Hardware

MANY_WEIGHTS = 2**20


class _Pointwise(nn.Conv2d):
    """As a matrix product.

    With AVX2, oneDNN's gradient of a 1×1 kernel runs at a third of that speed. With bf16 it keeps up, unless it has
    many weights to rearrange.
    """

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.permute(0, 2, 3, 1)
        if self.stride != (1, 1):
            pixels = pixels[:, :: self.stride[0], :: self.stride[1]]
        mixed = functional.linear(pixels.reshape(-1, self.in_channels), self.weight.flatten(1), self.bias)
        return mixed.view(*pixels.shape[:3], -1).permute(0, 3, 1, 2)


class _ClassTokenOnly(Block):
    """A classifier reads one token of the last block, so that block need not compute the others."""

    def forward(self, x: Tensor, attn_mask: Tensor | None = None, is_causal: bool = False) -> Tensor:
        attention: Any = self.attn
        heads = attention.qkv(self.norm1(x)).unflatten(-1, (3, attention.num_heads, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(
            attention.q_norm(queries[:, :, :1]), attention.k_norm(keys), values
        )
        token = x[:, :1] + self.ls1(attention.proj(attention.norm(attended.transpose(1, 2).flatten(2))))
        return token + self.ls2(self.mlp(self.norm2(token)))


class _PlainAttention(Attention):
    """As two matrix products. On a CPU, the fused kernel gains nothing from bf16, and takes three times as long."""

    fused_attn = property(lambda _: False)  # type: ignore[misc]


def _is_pointwise(layer: Any) -> bool:
    return type(layer) is nn.Conv2d and layer.kernel_size == (1, 1) and layer.padding == (0, 0) and layer.groups == 1


def _ends_in_class_token(backbone: nn.Module) -> bool:
    if type(backbone) is not VisionTransformer or backbone.global_pool != "token":
        return False
    last = backbone.blocks[-1]
    is_plain = type(last) is Block and type(last.attn) is Attention and getattr(last.attn, "gate", None) is None
    return is_plain and not any(getattr(part, "p", 0) or getattr(part, "drop_prob", 0) for part in last.modules())


@contextmanager
def shortcuts(backbone: Any, hardware: Hardware, *, pooled: bool) -> Iterator[None]:
    """`pooled` says that only pooled features will be read, of any backbone in this module."""
    swaps: dict[nn.Module, type[nn.Module]] = {}
    if str(hardware) == "CPU, fp32" and torch.backends.cpu.get_cpu_capability() == "AVX2":
        swaps |= {part: _Pointwise for part in backbone.modules() if _is_pointwise(part) and part.stride == (1, 1)}
    if str(hardware) == "CPU, bf16":
        pointwise = filter(_is_pointwise, backbone.modules())
        swaps |= {part: _Pointwise for part in pointwise if part.weight.numel() >= MANY_WEIGHTS}
        swaps |= {part: _PlainAttention for part in backbone.modules() if type(part) is Attention}
    if pooled:
        swaps |= {part.blocks[-1]: _ClassTokenOnly for part in backbone.modules() if _ends_in_class_token(part)}
    originals = {layer: type(layer) for layer in swaps}
    try:
        for layer, quicker in swaps.items():
            layer.__class__ = quicker
        yield
    finally:
        for layer, original in originals.items():
            layer.__class__ = original
