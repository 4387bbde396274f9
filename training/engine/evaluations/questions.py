"""A study's trials as distinct questions, with the pictures as people saw them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from experiments.datasets.folder import PsychDataset
from experiments.datasets.pictures import as_shown
from experiments.datasets.records import first_option
from training.engine.evaluations.bench import Pictures


@dataclass(frozen=True)
class Questions:
    dataset: PsychDataset
    trials: dict[str, NDArray[Any]]

    def where(self, chosen: NDArray[Any]) -> Self:
        return type(self)(self.dataset, {name: column[chosen] for name, column in self.trials.items()})

    def __len__(self) -> int:
        return len(self.trials["images"])

    @property
    def are_redrawn(self) -> bool:
        """Imported images are taken to be what people saw."""
        return "stimulus_px" in self.trials

    @cached_property
    def levels(self) -> tuple[list[str], NDArray[np.int64]]:
        """Their names, such as `blur/3`, and each trial's number among those."""
        pairs = list(zip(self.trials["perturbation"], np.nan_to_num(self.trials["level"]).tolist(), strict=True))
        number_of = {pair: at for at, pair in enumerate(sorted(set(pairs)))}
        names = [f"{kind}/{level:g}" if kind else "unperturbed" for kind, level in number_of]
        return names, np.array(list(map(number_of.__getitem__, pairs)))

    @cached_property
    def numbers(self) -> NDArray[np.int64]:
        """Equal for trials that show the same references and options at one level, wherever on the screen."""
        references, options = np.hsplit(self.trials["images"], [first_option(self.dataset.manifest.image_columns)])
        shown = np.column_stack([np.sort(references), np.sort(options), self.levels[1]])
        return np.unique(shown, axis=0, return_inverse=True)[1].ravel()

    @cached_property
    def pictures(self) -> tuple[Pictures, NDArray[np.int64]]:
        """The distinct ones, and for each trial its places among those."""
        trials, stimuli = self.trials, self.dataset.stimuli
        ways = [(0, "", 0.0)] * len(self)
        if self.are_redrawn:
            levels = np.nan_to_num(trials["level"]).tolist()
            ways = list(zip(trials["stimulus_px"].tolist(), trials["perturbation"], levels, strict=True))
        place_of: dict[tuple[Any, ...], int] = {}
        places = [
            [place_of.setdefault((stimuli[at].file, *way), len(place_of)) for at in shown]
            for shown, way in zip(trials["images"].tolist(), ways, strict=True)
        ]
        recipes, folder = list(place_of), self.dataset.folder / "images"

        def draw(at: int) -> Image.Image:
            file, size, perturbation, level = recipes[at]
            return as_shown(folder / file, size, perturbation, level) if size else Image.open(folder / file)

        return Pictures(recipes, len(recipes), draw), np.array(places)
