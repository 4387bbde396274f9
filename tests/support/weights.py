"""Reading what a run saved."""

import contextlib
import re
import sys

import pytest
import torch
from safetensors.torch import load_file


def weights(folder):
    """All of a run's numbers, as one vector."""
    files = sorted(folder.glob("*.safetensors"))
    return torch.cat([value.float().flatten() for file in files for _, value in sorted(load_file(file).items())])


def run_card(folder):
    code, card = re.search(r"```python\n(.*)```", (folder / "README.md").read_text(), re.DOTALL)[1], {}
    for source in [code, *(file.read_text() for file in folder.glob("*.py"))]:
        assert not re.search(r"^(from|import) (training|experiments|fechner)", source, re.MULTILINE)
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(sys, "dont_write_bytecode", True)
        exec(code, card)
    return card["predict"]


def all_weights(runs):
    return list(map(weights, runs))
