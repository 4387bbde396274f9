"""What this host can train on. The driver's own program is asked, since a worker does not load torch."""

import os
import shutil
import socket
import subprocess
from functools import cache
from typing import NamedTuple

from django.conf import settings

from experiments.datasets.sections import fingerprint

VISIBLE = "CUDA_VISIBLE_DEVICES"


class Device(NamedTuple):
    kind: str
    """Such as "NVIDIA H100, 81559 MiB". All of a sweep's workers have the same."""
    uuid: str = ""

    @property
    def seat(self) -> str:
        """Equal for two processes that would only share this device's time."""
        return fingerprint(self.uuid or (socket.gethostname(), str(settings.FECHNER_HOME)))


CPU = Device("CPU")


@cache
def gpus() -> list[Device]:
    """Those that this process may use. Slurm and Docker hide the others, or name ours in CUDA_VISIBLE_DEVICES."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    query = [program, "--query-gpu=uuid,name,memory.total", "--format=csv,noheader"]
    asked = subprocess.run(query, capture_output=True, text=True, check=False)
    rows = [] if asked.returncode else [line.partition(", ") for line in asked.stdout.splitlines()]
    present = [Device(kind, uuid) for uuid, _, kind in rows]
    if VISIBLE not in os.environ:
        return present
    allowed = []
    for name in filter(None, map(str.strip, os.environ[VISIBLE].split(","))):
        allowed += [gpu for at, gpu in enumerate(present) if name == str(at) or gpu.uuid.startswith(name)]
        allowed += [Device("A slice of a GPU", name)] * name.startswith("MIG-")
    return allowed


def devices() -> list[Device]:
    return gpus() or [CPU]
