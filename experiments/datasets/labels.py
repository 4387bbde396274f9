"""Per-stimulus labels, tallied from a stream of trials."""

from array import array
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from experiments.datasets.records import LabelledStimulus, Stimulus, Trial

RtLabel = Literal["model", "mean"]


class Tally:
    """Keeps about 40 bytes of each trial, so that millions fit in memory."""

    def __init__(self, stimuli: Sequence[Stimulus]) -> None:
        self._stimuli = stimuli
        self._in_training = np.array([stimulus.split == "train" for stimulus in stimuli])
        self._judgments = [0] * len(stimuli)
        self._scored = [0] * len(stimuli)
        self._correct = [0.0] * len(stimuli)
        self._rt_ms = array("d")
        self._judged = array("i")
        self._sizes = array("i")
        self._participant_codes = array("i")
        self._context_codes = array("i")
        self._contexts: dict[str, int] = {}
        self.participants: dict[str, int] = {}
        self.trials = 0
        self.exclusions: Counter[str] = Counter()

    def add(self, trial: Trial) -> None:
        self.trials += 1
        if trial.excluded:
            self.exclusions[trial.excluded] += 1
            return
        participant = self.participants.setdefault(trial.participant, len(self.participants))
        for position in trial.judged:
            self._judgments[position] += 1
            if trial.correct is not None:
                self._scored[position] += 1
                self._correct[position] += trial.correct
        if trial.rt_ms:
            self._rt_ms.append(trial.rt_ms)
            self._judged.extend(trial.judged)
            self._sizes.append(len(trial.judged))
            self._participant_codes.append(participant)
            self._context_codes.append(self._contexts.setdefault(trial.context, len(self._contexts)))

    def _training_trials(self) -> NDArray[np.bool_]:
        """Which of the timed trials judge training stimuli alone."""
        trial_of = np.repeat(np.arange(len(self._rt_ms)), self._sizes)
        return np.bincount(trial_of, ~self._in_training[np.asarray(self._judged)], len(self._rt_ms)) == 0

    def rt_ceiling_ms(self) -> float | None:
        """The 99th percentile of training RTs, against which ease is measured."""
        training_rts = np.asarray(self._rt_ms)[self._training_trials()]
        return round(float(np.percentile(training_rts, 99)), 1) if len(training_rts) else None

    def labels(self, method: RtLabel) -> list[LabelledStimulus]:
        in_training = self._training_trials()
        # Training labels come from a fit of their own, so that no held-out RT can reach training.
        training_rts, training_counts = self._rt_labels(in_training, method)
        all_rts, all_counts = self._rt_labels(np.ones_like(in_training), method)
        rts = np.where(self._in_training, training_rts, all_rts)
        counts = np.where(self._in_training, training_counts, all_counts)
        return [
            LabelledStimulus(
                image=stimulus.image,
                file=stimulus.file,
                label=stimulus.label,
                text=stimulus.text,
                group=stimulus.group,
                split=stimulus.split,
                judgments=self._judgments[at],
                accuracy=round(self._correct[at] / self._scored[at], 4) if self._scored[at] else None,
                rt_ms=round(float(rts[at]), 1) if counts[at] else None,
                rt_count=int(counts[at]),
            )
            for at, stimulus in enumerate(self._stimuli)
        ]

    def _rt_labels(self, trials: NDArray[np.bool_], method: RtLabel) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Each stimulus's label from these timed trials, and how many it rests on."""
        judged = np.asarray(self._judged)[np.repeat(trials, self._sizes)]
        sizes, rt_ms = np.asarray(self._sizes)[trials], np.asarray(self._rt_ms)[trials]
        counts = np.bincount(judged, minlength=len(self._stimuli))
        if method == "mean" or not len(rt_ms):
            return np.bincount(judged, np.repeat(rt_ms, sizes), len(counts)) / np.maximum(counts, 1), counts

        from experiments.datasets.rt_model import stimulus_rts  # scipy would add 40 MB to the web server

        participants, contexts = (np.asarray(self._participant_codes)[trials], np.asarray(self._context_codes)[trials])
        return stimulus_rts(len(counts), judged, sizes, participants, contexts, rt_ms), counts
