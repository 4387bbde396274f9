"""Choosing the device, and the fastest number format that it has hardware for."""

import ctypes
import platform
from dataclasses import dataclass

import torch

from experiments.datasets.errors import InputError

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    def autocast(self) -> torch.autocast:
        mixed = self.precision != "fp32"
        return torch.autocast(self.device.type, DTYPES[self.precision] if mixed else None, enabled=mixed)

    def scaler(self) -> torch.amp.GradScaler:
        return torch.amp.GradScaler(self.device.type, enabled=self.precision == "fp16")

    def place(self, network: torch.nn.Module) -> torch.nn.Module:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def seed(self, seed: int) -> None:
        """Of dropout. `torch.manual_seed` also queues work for absent devices, which is too slow for every step."""
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            torch.get_device_module(self.device).manual_seed(seed)

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        """Move a batch to the device without waiting for the work queued there."""
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type.upper()
        return f"{name}, {self.precision}"


def choose_hardware(device: str = "auto", precision: str = "auto", processes: int = 1) -> Hardware:
    """Each of this machine's `processes` needs a GPU of its own."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if device == "auto":
        device = next(name for name, present in available.items() if present)
    elif not available[device]:
        raise InputError(f"train.device: this machine has no {device} device that torch can use")
    if processes > (count := {"cuda": torch.cuda.device_count(), "mps": 1}.get(device, processes)):
        raise InputError(f"train.processes: {processes} processes need a GPU each, and this machine has {count}")
    return Hardware(torch.device(device), _fastest_precision(device) if precision == "auto" else precision)


def _fastest_precision(device: str) -> str:
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Emulated bf16 is many times slower than fp32.
    if device == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()):
        return "bf16"
    return "fp32"


def tune_process() -> None:
    """Process-wide settings, for a process that does nothing but train."""
    if platform.libc_ver()[0] == "glibc":
        # By default glibc returns each large tensor to the kernel, which must zero it again every step.
        m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_arena_max, 1)  # other threads' arenas would give memory back all the same
        libc.mallopt(m_trim_threshold, 2**31 - 1)
