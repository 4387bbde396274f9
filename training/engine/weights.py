"""Saving a run so that it loads without Fechner."""

import os
import shutil
from pathlib import Path

from torch import nn

from experiments.datasets.files import atomically
from experiments.datasets.folder import SIMULATED_WARNING
from experiments.datasets.tables import write_table
from training.engine.marking import Scores
from training.engine.metrics import METRICS
from training.engine.models.architecture import save_tensors
from training.engine.problems.problem import Problem
from training.engine.results import ANSWERS, HEAD, RECORD, TEST_SCORES, RunRecord


def save_run(
    folder: Path,
    record: RunRecord,
    problem: Problem,
    backbone: nn.Module | Path | None,
    head: nn.Module,
    scores: Scores,
) -> None:
    """`backbone` is the trained module, or the folder of a frozen one, or None for its published weights."""
    architecture = problem.architecture
    with atomically(folder) as scratch:
        scratch.mkdir()
        if isinstance(backbone, nn.Module):
            architecture.save(backbone, scratch, simulated=record.simulated)
            backbone = folder
        if weights := problem.head_weights(head):
            save_tensors(scratch / HEAD, weights, simulated=record.simulated)
        for source in [*architecture.source_files(), *problem.source_files()]:
            shutil.copyfile(source, scratch / source.name)
        if scores.measurement:
            scores.measurement.save(scratch / TEST_SCORES)
        if answers := problem.listed(scores.answers):
            write_table(scratch / ANSWERS, ["image", "expected", "answer"], answers, simulated=record.simulated)
        relative = backbone and Path(os.path.relpath(backbone, folder))
        record = record.model_copy(update={"backbone_folder": relative.as_posix() if relative else ""})
        loading = architecture.loading_code(relative)
        (scratch / "README.md").write_text(_card(record, f"{loading}\n\n{problem.using_code(head)}"), encoding="utf-8")
        (scratch / RECORD).write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _card(record: RunRecord, code: str) -> str:
    warning = f"**{SIMULATED_WARNING}**\n\n" if record.simulated else ""
    scores = "".join(f"- {METRICS[name].title}: {value:.4g}\n" for name, value in record.metrics.items())
    return f"""# {record.run}

{warning}On {record.test_images:,} test examples:

{scores}
`{RECORD}` has the settings, the versions, the dataset's hash, and any classes in the order of the outputs.

Run this in this folder. It does not need Fechner. `predict` takes PIL images.

```python
import json
from pathlib import Path

import torch
from safetensors.torch import load_file

{code}
```
"""
