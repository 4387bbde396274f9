"""Tables and figures as files for a manuscript. The page carries a copy of each."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from experiments.datasets.folder import SIMULATED_WARNING
from experiments.datasets.tables import write_table
from training.runs.report import latex
from training.runs.report.tables import Table

Downloads = list[dict[str, str]]


@dataclass(frozen=True)
class PaperFiles:
    folder: Path
    simulated: bool

    @property
    def warning(self) -> str:
        return SIMULATED_WARNING if self.simulated else ""

    def add(self, stem: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], source: str = "") -> Downloads:
        """`source` is LaTeX."""
        files = {"CSV": self.folder / f"{stem}.csv"}
        write_table(files["CSV"], columns, rows, simulated=self.simulated)
        if source:
            files["LaTeX"] = self.folder / f"{stem}.tex"
            files["LaTeX"].write_text(source, encoding="utf-8")
        return [
            {"label": label, "name": file.name, "content": base64.b64encode(file.read_bytes()).decode()}
            for label, file in files.items()
        ]

    def add_table(self, table: Table) -> Downloads:
        return self.add(table.stem, table.columns, table.rows, latex.table(table, self.warning))
