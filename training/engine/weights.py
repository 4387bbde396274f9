"""Saving a run so that it loads with timm and torch alone."""

import os
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from experiments.datasets.files import atomically
from experiments.datasets.folder import SIMULATED_WARNING
from training.engine.models.backbone import Architecture
from training.engine.models.head import Head
from training.engine.results import RECORD, RunRecord

BACKBONE = "backbone.safetensors"
HEAD = "head.safetensors"


def save_tensors(path: Path, tensors: dict[str, Tensor], *, simulated: bool) -> None:
    metadata = {"simulated": SIMULATED_WARNING} if simulated else None
    save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, path, metadata)


def load_backbone(backbone: nn.Module, folder: Path) -> None:
    backbone.load_state_dict(load_file(folder / BACKBONE))


def save_run(
    folder: Path, record: RunRecord, architecture: Architecture, head: Head, backbone: nn.Module | Path | None
) -> None:
    """`backbone` is the trained module, or the file of a frozen one, or None for timm's own weights."""
    with atomically(folder) as scratch:
        scratch.mkdir()
        if isinstance(backbone, nn.Module):
            save_tensors(scratch / BACKBONE, backbone.state_dict(), simulated=record.simulated)
            origin = f'checkpoint_path="{BACKBONE}"'
        elif backbone:
            origin = f'checkpoint_path="{Path(os.path.relpath(backbone, folder)).as_posix()}"'
        else:
            origin = "pretrained=True"
        save_tensors(scratch / HEAD, head.as_linear(), simulated=record.simulated)
        (scratch / RECORD).write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (scratch / "README.md").write_text(_card(record, architecture, origin, head), encoding="utf-8")


def _card(record: RunRecord, architecture: Architecture, origin: str, head: Head) -> str:
    warning = f"**{SIMULATED_WARNING}**\n\n" if record.simulated else ""
    arguments = "".join(f", {name}={value!r}" for name, value in architecture.arguments.items())
    classes, width = head.weight.shape
    size = architecture.image_size
    return f"""# {record.run}

{warning}Top-1 accuracy on {record.test_images:,} test images: {record.metrics["top1"]:.3f}.
`{RECORD}` has the settings, the dataset's hash, and the classes in the order of the outputs.

Run this in this folder. It does not need Fechner.

```python
import timm
import torch
from safetensors.torch import load_file
from torchvision import transforms

backbone = timm.create_model("{architecture.name}", {origin}{arguments})
head = torch.nn.Linear({width}, {classes})
head.load_state_dict(load_file("{HEAD}"))
model = torch.nn.Sequential(backbone, head).eval()

preprocess = transforms.Compose([  # of an RGB PIL image
    transforms.Resize(({size}, {size}), transforms.InterpolationMode.BICUBIC),
    transforms.ToTensor(),
    transforms.Normalize({architecture.mean}, {architecture.std}),
])
```
"""
