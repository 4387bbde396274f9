"""The `[counterparts]` section, and the order that the generating process gets. No torch."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from experiments.datasets.sections import Section


class CounterpartsSection(Section):
    per_image: int = Field(1, ge=1, le=100)
    size: Literal[32, 64, 128] = 32
    steps: int = Field(4000, ge=1, le=10_000_000)
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"


class Order(BaseModel):
    section: CounterpartsSection
    seed: int
    images: list[Path]
    labels: list[str]
    out: Path
    """Gets `ROW-COPY.png` for each image and copy, both counted from 0."""
