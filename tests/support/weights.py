"""Reading what a run saved."""

import torch
from safetensors.torch import load_file


def weights(folder):
    """All of a run's numbers, as one vector."""
    files = sorted(folder.glob("*.safetensors"))
    return torch.cat([value.float().flatten() for file in files for _, value in sorted(load_file(file).items())])


def all_weights(runs):
    return list(map(weights, runs))
