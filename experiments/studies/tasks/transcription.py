"""Transcription: type the line, word or character that is shown. The task of Psych-IAM."""

import random
import string
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from experiments.datasets.transcripts import text_score
from experiments.studies.balance import shuffled
from experiments.studies.catalogue import Catalogue
from experiments.studies.design import Share
from experiments.studies.observers import Observer
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Picture, Screen, Trial

SIMULATED_MS_PER_CHARACTER = 330
USUAL_LINE_CHARACTERS = 40


class Transcription(Task):
    title = "Transcription"
    has_right_choices = False
    typical_rt_ms = 1500
    default_wording = {
        "prompt": "Type what you see, then press Enter.",
        "instructions": "You will see some writing. Type it exactly. If you cannot read it, guess or type ?",
        "with_keyboard": "",
        "with_pointer": "",
    }
    quality_preset = {
        "fast_guessing": {"limits": [{"under_ms": 600, "over_share": 0.25}]},
        "repeat_consistency": {"action": "off"},
    }

    task: Literal["transcription"] = "transcription"
    trials_per_participant: int = Field(30, ge=1, le=5000)
    stimulus_px: int = Field(1000, ge=32, le=2000)
    rt_max_ms: float = Field(200_000, ge=100)
    practice_trials: int = Field(2, ge=0, le=100)
    practice_pass: Share = 0
    repeat_trials: int | None = Field(0, ge=0, le=500)

    @property
    def image_columns(self) -> Sequence[str]:
        return ("image",)

    @property
    def expected_rt_ms(self) -> float:
        return self.typical_rt_ms + USUAL_LINE_CHARACTERS * SIMULATED_MS_PER_CHARACTER

    def check(self, catalogue: Catalogue) -> None:
        """Any images will do. Those without a `text` are transcribed, but not scored."""

    def plan_round(self, catalogue: Catalogue, rng: random.Random) -> list[Trial]:
        return [self.trial_of([image], catalogue, rng) for image in shuffled(range(len(catalogue.stimuli)), rng)]

    def trial_of(self, images: list[int], catalogue: Catalogue, rng: random.Random) -> Trial:
        return Trial(images, catalogue.stimuli[images[0]].text)

    def catch(self, number: int, catalogue: Catalogue, rng: random.Random) -> Trial:
        return Trial([None], "".join(rng.choices(string.digits, k=4)))

    def made_picture(self, trial: Trial) -> Picture:
        return Picture("digits", trial.expected)

    def choices(self, trial: Trial) -> Sequence[str]:
        return ()

    def screen(self, trial: Trial, pictures: Sequence[Picture], words: dict[str, str]) -> Screen:
        return Screen(pictures, [])

    def score(self, expected: str, response: str) -> float | None:
        return text_score(expected, response)

    def simulate(self, trial: Trial, catalogue: Catalogue, observer: Observer) -> tuple[str, float]:
        text, rng = trial.expected or "simulated", observer.rng
        typical_ms = self.typical_rt_ms + SIMULATED_MS_PER_CHARACTER * len(text)
        clarity, rt_ms = observer.decide(self.difficulty(trial, catalogue), typical_ms)
        return "".join(c if rng.random() < clarity else rng.choice(string.ascii_lowercase) for c in text), rt_ms
