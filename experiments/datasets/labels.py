"""Per-stimulus labels, tallied from a stream of trials."""

from array import array
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from experiments.datasets.records import LabelledStimulus, Stimulus, Trial
from experiments.datasets.rt_model import stimulus_rts

RtLabel = Literal["model", "mean"]


class Tally:
    """Keeps about 40 bytes of each trial, so that millions fit in memory."""

    def __init__(self, stimuli: Sequence[Stimulus]) -> None:
        self._stimuli = stimuli
        self._in_training = np.array([stimulus.split == "train" for stimulus in stimuli])
        self._judgments = [0] * len(stimuli)
        self._scored = [0] * len(stimuli)
        self._correct = [0] * len(stimuli)
        self._rt_ms = array("d")
        self._judged = array("i")
        self._row_starts = array("i", [0])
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
            self._row_starts.append(len(self._judged))
            self._participant_codes.append(participant)
            self._context_codes.append(self._contexts.setdefault(trial.context, len(self._contexts)))

    def _incidence(self) -> tuple[sparse.csr_array, NDArray[np.bool_]]:
        """Timed trials × stimuli, and which of those trials judge training stimuli alone."""
        shape = (len(self._rt_ms), len(self._stimuli))
        entries = (np.ones(len(self._judged)), np.asarray(self._judged), np.asarray(self._row_starts))
        incidence = sparse.csr_array(entries, shape=shape)
        return incidence, incidence @ ~self._in_training == 0

    def rt_ceiling_ms(self) -> float | None:
        """The 99th percentile of training RTs, against which ease is measured."""
        training_rts = np.asarray(self._rt_ms)[self._incidence()[1]]
        return round(float(np.percentile(training_rts, 99)), 1) if len(training_rts) else None

    def labels(self, method: RtLabel) -> list[LabelledStimulus]:
        incidence, in_training = self._incidence()
        # Training labels come from a fit of their own, so that no held-out RT can reach training.
        training_rts, training_counts = self._rt_labels(incidence, in_training, method)
        all_rts, all_counts = self._rt_labels(incidence, np.ones_like(in_training), method)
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

    def _rt_labels(
        self, incidence: sparse.csr_array, rows: NDArray[np.bool_], method: RtLabel
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        incidence, rt_ms = incidence[rows], np.asarray(self._rt_ms)[rows]
        counts = incidence.sum(axis=0)
        if method == "mean" or not len(rt_ms):
            return incidence.T @ rt_ms / np.maximum(counts, 1), counts
        shares = sparse.csr_array(sparse.diags_array(1 / incidence.sum(axis=1)) @ incidence)
        participants, contexts = np.asarray(self._participant_codes)[rows], np.asarray(self._context_codes)[rows]
        return stimulus_rts(shares, participants, contexts, rt_ms), counts
