"""Trials as the browser gets them: numbered pictures, and nothing that gives an answer away."""

from typing import Any

from experiments.studies.models import Session
from experiments.studies.participation.refusal import Refusal
from experiments.studies.trials import Picture, Trial

PRESENTATION_KEYS = (
    "gap_ms",
    "fixation_ms",
    "exposure_ms",
    "mask_ms",
    "deadline_ms",
    "feedback",
    "block_size",
    "inputs",
    "stimulus_px",
    "stimulus_mm",
    "calibrate",
    "fullscreen",
)
DIFFERENT_MASKS = 8


class Storyboard:
    """Numbers a session's pictures in order of first use. Those numbers are all that their addresses hold."""

    def __init__(self, session: Session, trials: list[Trial]) -> None:
        self._session = session
        self._task = task = session.task
        self._words = task.words
        self._trials = trials
        catalogue = session.study.catalogue
        self._shown = [task.pictures(trial, catalogue) for trial in trials]
        self._numbers: dict[Picture, int] = {}
        for index in range(len(trials)):
            for picture in self._with_mask(index):
                self._numbers.setdefault(picture, len(self._numbers))

    @property
    def pictures(self) -> list[Picture]:
        return list(self._numbers)

    def _mask(self, index: int) -> Picture:
        return Picture("noise", str(1 + index % DIFFERENT_MASKS))

    def _with_mask(self, index: int) -> list[Picture]:
        return [*self._shown[index], self._mask(index)] if self._task.mask_ms else self._shown[index]

    def numbers_of(self, index: int) -> list[int]:
        return [self._numbers[picture] for picture in self._with_mask(index)]

    def for_browser(self, index: int) -> dict[str, Any]:
        trial, numbers = self._trials[index], self._numbers
        screen = self._task.screen(trial, self._shown[index], self._words)
        shown: dict[str, Any] = {
            "id": self._session.first_trial_id + index,
            "shown": [numbers[picture] for picture in screen.shown],
            "options": [
                {"value": option.value, "key": option.key}
                | ({"picture": numbers[option.picture]} if option.picture else {"label": option.label})
                for option in screen.options
            ],
        }
        if screen.message:
            shown["message"] = screen.message
        elif self._task.mask_ms:
            shown["mask"] = numbers[self._mask(index)]
        if trial.role == "practice" and trial.expected:
            shown["answer"] = trial.expected
        return shown

    def name_of(self, number: int) -> str:
        """For the researcher."""
        if number >= len(self._numbers):
            raise Refusal(404, "this session has no such picture")
        picture = self.pictures[number]
        stimuli = self._session.study.catalogue.stimuli
        return next((stimulus.image for stimulus in stimuli if stimulus.file == picture.source), picture.kind)
