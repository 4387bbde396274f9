"""A finished run as a Brain-Score plugin: python -m training.engine.brainscore RUN OUT.zip

Brain-Score needs older versions of numpy and scikit-learn, so the plugin runs in an environment of its own.
"""

import inspect
import re
import shutil
import sys
import textwrap
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from torch import nn

from experiments.datasets.errors import InputError
from experiments.datasets.files import scratch_in
from experiments.datasets.folder import SIMULATED_WARNING
from experiments.datasets.sections import describe, fingerprint
from training.engine.arms import TRIPLET_ARMS
from training.engine.config import TrainSection
from training.engine.frozen import weights_hash
from training.engine.models import aligned
from training.engine.models.architecture import Architecture
from training.engine.models.catalogue import find_architecture
from training.engine.problems.triplets import aligned_code
from training.engine.results import HEAD, RECORD, RunRecord
from training.engine.subjects import load_aligned_head

MODEL = '''"""{title}"""

import contextlib
from pathlib import Path

import numpy as np
import torch
from brainscore_vision.model_helpers.activations.pytorch import PytorchWrapper
from PIL import Image
from safetensors.torch import load_file
{preprocess}
IDENTIFIER = "{identifier}"
LAYERS = {layers}


def get_network():
    with contextlib.chdir(Path(__file__).parent):
{loading}
    return model


def get_model():
    def preprocessing(files):
        return np.stack([preprocess(Image.open(file)).numpy() for file in files])

    wrapper = PytorchWrapper(model=get_network(), preprocessing=preprocessing, identifier=IDENTIFIER)
    wrapper.image_size = {size}
    return wrapper
'''
REGISTRATION = """from brainscore_vision import model_registry
from brainscore_vision.model_helpers.brain_transformation import ModelCommitment

from .model import LAYERS, get_model

model_registry['{identifier}'] = lambda: ModelCommitment(
    identifier='{identifier}', activations_model=get_model(), layers=LAYERS, behavioral_readout_layer='features'
)
"""
TEST = """import brainscore_vision


def test_it_loads():
    assert brainscore_vision.load_model("{identifier}").identifier == "{identifier}"
"""
README = """# {title}

Put this folder into `brainscore_vision/models/`, install `requirements.txt`, and then:

```python
import brainscore_vision

brainscore_vision.score("{identifier}", "MajajHong2015public.IT-pls")
```
"""


def export(run: Path, out: Path) -> None:
    record, architecture, weights = _open_run(run)
    backbone = (architecture.load(weights) if weights else architecture.build(pretrained=True)).eval()
    head = load_aligned_head(record, run, backbone)
    blank = torch.zeros(2, 3, architecture.image_size, architecture.image_size)
    pooled = backbone if not architecture.pooling_code else _Pooled(architecture, backbone)
    model = aligned.AlignedModel(pooled, head).eval()

    # Brain-Score caches results by name, so other weights must have another.
    digest = fingerprint(weights_hash(model), architecture.image_size)[:8]
    words = ["fechner", record.run.model, record.run.arm, digest, *["simulated"] * record.simulated]
    identifier = re.sub(r"[^a-z0-9]+", "_", "_".join(words).lower())
    sources = [*architecture.source_files(), Path(inspect.getfile(aligned))]
    with torch.no_grad():
        width = pooled(blank).shape[1]
    loading = "\n".join(
        [architecture.loading_code(weights and Path("backbone")), architecture.pooling_code, aligned_code(head, width)]
    )
    layers, has_tokens = _layers(model, blank)
    # Brain-Score cannot join a layer of tokens with a flat one, so the features become one token.
    loading += "\nmodel.features = torch.nn.Unflatten(1, (1, -1))" * has_tokens
    for source in sources:
        loading = loading.replace(f"from {source.stem} import", f"from .{source.stem} import")
    fields = {
        "identifier": identifier,
        "title": f"{record.run}, trained with Fechner." + f" {SIMULATED_WARNING}" * record.simulated,
        "preprocess": architecture.preprocessing_code,
        "layers": layers,
        "loading": textwrap.indent(loading, " " * 8),
        "size": architecture.image_size,
    }
    with scratch_in(out.parent) as scratch:
        (plugin := scratch / "files" / "models" / identifier).mkdir(parents=True)
        for name, text in {
            "model.py": MODEL,
            "__init__.py": REGISTRATION,
            "test.py": TEST,
            "README.md": README,
        }.items():
            (plugin / name).write_text(text.format(**fields), encoding="utf-8")
        packages = [*architecture.packages, "torchvision", "safetensors"]
        (plugin / "requirements.txt").write_text("\n".join(packages) + "\n", encoding="utf-8")
        for source in [*sources, run / RECORD, *[run / HEAD] * bool(head.state_dict())]:
            shutil.copyfile(source, plugin / source.name)
        if weights:
            (plugin / "backbone").mkdir()
            architecture.save(backbone, plugin / "backbone", simulated=record.simulated)
        Path(shutil.make_archive(str(scratch / "plugin"), "zip", scratch / "files")).replace(out)


class _Pooled(nn.Sequential):
    """Laid out as the architecture's `pooling_code` is, so that layers have the same names."""

    def __init__(self, architecture: Architecture, backbone: Any) -> None:
        super().__init__(backbone.encoder)
        self._pool = partial(architecture.pooled, backbone)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self._pool(images)


def _open_run(run: Path) -> tuple[RunRecord, Architecture, Path | None]:
    try:
        record = RunRecord.model_validate_json((run / RECORD).read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{run}: this is no run; give a folder like models/source/MODEL/ARM/seed-0") from None
    if record.backbone_folder is None:
        raise InputError(f"{run}: {RECORD} does not say where the backbone is; train the run anew")
    weights = (run / record.backbone_folder).resolve() if record.backbone_folder else None
    if weights and not weights.exists():
        raise InputError(f"{run}: its backbone should be in {weights}; keep the folder models/ whole")
    model = {"name": record.run.model, "architecture": record.architecture, "checkpoint": weights and str(weights)}
    given = {key: record.train[key] for key in ("image_size", "prednet")} | {"models": [model]}
    given["arms"] = [record.run.arm if record.run.arm in TRIPLET_ARMS else "control"]
    try:
        train = TrainSection.model_validate(given, context={"folder": Path()})
    except ValidationError as error:
        raise InputError(f"{run}: {describe(error)}") from None
    return record, find_architecture(train.models[0], train, reads_text=False), weights


@torch.no_grad()
def _layers(model: aligned.AlignedModel, images: torch.Tensor) -> tuple[list[str], bool]:
    """Stages or blocks, any branch's copy of the last, and the final features. And whether those blocks give tokens."""
    stages = [f"backbone.{stage['module']}" for stage in getattr(model.backbone, "feature_info", ())]
    blocks = [
        f"{name}.{place}"
        for name, stack in model.backbone.named_modules(prefix="backbone")
        if isinstance(stack, nn.ModuleList | nn.Sequential)
        for place, _ in stack.named_children()
    ]
    names = stages or blocks
    if isinstance(model.head, aligned.HumanGuideNet):
        names.append(names[-1].replace("backbone", "head.humreg", 1))
    outputs: dict[str, Any] = {}
    with ExitStack() as hooks:
        for name, layer in model.named_modules():
            if name in names:
                hooks.enter_context(layer.register_forward_hook(partial(_remember, outputs, name)))
        model(images)
    usable = [name for name in names if torch.is_tensor(outputs.get(name)) and len(outputs[name]) == len(images)]
    has_tokens = bool(usable) and outputs[usable[-1]].ndim == 3
    return [*(name for name in usable if (outputs[name].ndim == 3) == has_tokens), "features"], has_tokens


def _remember(outputs: dict[str, Any], name: str, layer: nn.Module, inputs: Any, output: Any) -> None:
    outputs[name] = output


if __name__ == "__main__":
    try:
        export(*map(Path, sys.argv[1:]))
    except InputError as error:
        print(error)
        sys.exit(1)
