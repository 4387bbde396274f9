"""The stimuli that imported trials refer to: those of `[stimuli]`, or else whatever the trials name."""

from dataclasses import replace

from experiments.datasets.records import Stimulus
from experiments.datasets.stimuli import StimulusSet


class KnownStimuli:
    def __init__(self, shown: StimulusSet | None, items: list[str]) -> None:
        self._shown = shown
        self.stimuli = list(shown.stimuli) if shown else [Stimulus(name, "") for name in dict.fromkeys(items)]
        self._named = {} if shown else {stimulus.image: at for at, stimulus in enumerate(self.stimuli)}
        self._relabelled: set[int] = set()

    def find(self, name: str) -> int | None:
        """None if the stimulus table leaves it out. Raises LookupError."""
        if self._shown:
            return self._shown.find(name)
        if name not in self._named:
            self._named[name] = len(self.stimuli)
            self.stimuli.append(Stimulus(name, ""))
        return self._named[name]

    def set_label(self, position: int, label: str) -> None:
        stimulus = self.stimuli[position]
        if position not in self._relabelled:
            self._relabelled.add(position)
            self.stimuli[position] = replace(stimulus, label=label)
        elif stimulus.label.casefold() != label.casefold():
            raise LookupError(f"{stimulus.image!r} has the label {label!r} here, but {stimulus.label!r} elsewhere")

    def set_split(self, position: int, split: str) -> None:
        stimulus = self.stimuli[position]
        if not stimulus.split:
            self.stimuli[position] = replace(stimulus, split=split)
        elif stimulus.split != split:
            raise LookupError(f"{stimulus.image!r} is in {split} here, but in {stimulus.split} elsewhere")
