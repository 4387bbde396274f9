"""Per-stimulus labels and a dataset's statistics, tallied from a stream of trials."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from experiments.datasets.folder import Statistics
from experiments.datasets.psychometric import Curves
from experiments.datasets.records import TRIPLET_TASKS, LabelledStimulus, Stimulus, Trial, TrialTable, first_option
from experiments.datasets.reliability import TripletVotes, split_half
from experiments.datasets.timed_trials import RtLog
from experiments.datasets.transcripts import consensus, plain

RtLabel = Literal["model", "mean"]


class Labels(NamedTuple):
    stimuli: list[LabelledStimulus]
    rt_ceiling_ms: float | None
    """The 99th percentile of training RTs, against which ease is measured."""
    statistics: Statistics


class Tally:
    def __init__(self, stimuli: Sequence[Stimulus], table: TrialTable) -> None:
        self._stimuli, self._table = stimuli, table
        self._first_option = first_option(table.image_columns)
        self._judgments = [0] * len(stimuli)
        self._scored = [0] * len(stimuli)
        self._correct = [0.0] * len(stimuli)
        self._choices: dict[int, Counter[str]] = defaultdict(Counter)
        self._rts, self._curves, self._votes = RtLog(), Curves(), TripletVotes(self._first_option)
        self._misses, self._scored_trials, self._total_score = 0, 0, 0.0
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
        if (correct := trial.correct) is not None:
            self._scored_trials += 1
            self._total_score += correct
            for position in trial.judged:
                self._scored[position] += 1
                self._correct[position] += correct
            if trial.level is not None:
                self._curves.add(trial, trial.level, correct)
        if trial.response:
            self._count_choice(trial, trial.response)
        self._misses += trial.response == ""
        if trial.rt_ms:
            self._rts.add(trial, trial.rt_ms, participant)

    def _count_choice(self, trial: Trial, response: str) -> None:
        task = self._table.task
        if task in ("matching", *TRIPLET_TASKS) and response.isdecimal():
            chosen = trial.images[self._first_option + int(response) - 1]
            assert chosen is not None
            if task in TRIPLET_TASKS:
                self._votes.add(trial, chosen)
                for image in trial.images[self._first_option :]:
                    assert image is not None
                    self._choices[image]["chosen" if image == chosen else "not chosen"] += 1
                return
            response = self._stimuli[chosen].label or self._stimuli[chosen].image
        elif task == "transcription":
            response = plain(response)
        for position in trial.judged:
            self._choices[position][response] += 1

    def labels(self, method: RtLabel) -> Labels:
        from experiments.datasets import rt_model  # scipy would add 40 MB to the web server

        fit, count = rt_model.shrunk_effects if method == "model" else rt_model.plain_means, len(self._stimuli)
        # Training labels come from a fit of their own, so that no held-out RT can reach training.
        timed = self._rts.training(np.array([stimulus.split == "train" for stimulus in self._stimuli]))
        training = fit(timed, count)._replace(readings=np.empty(0))
        ceiling_ms = round(float(np.percentile(timed.rt_ms, 99)), 1) if len(timed.rt_ms) else None
        timed = self._rts.everything()
        overall = fit(timed, count)

        labelled = []
        for at, stimulus in enumerate(self._stimuli):
            rts = training if stimulus.split == "train" else overall
            choices, has_rt = self._choices.get(at, Counter()), rts.counts[at] > 0
            agreed, agreement = consensus(choices) if choices and self._table.task == "transcription" else (None, None)
            labelled.append(
                LabelledStimulus(
                    image=stimulus.image,
                    file=stimulus.file,
                    label=stimulus.label,
                    text=stimulus.text,
                    group=stimulus.group,
                    split=stimulus.split,
                    judgments=self._judgments[at],
                    accuracy=round(self._correct[at] / self._scored[at], 4) if self._scored[at] else None,
                    rt_ms=round(float(rts.rt_ms[at]), 1) if has_rt else None,
                    rt_se_ms=round(float(rts.se_ms[at]), 1) if has_rt and math.isfinite(rts.se_ms[at]) else None,
                    rt_count=int(rts.counts[at]),
                    choices=dict(sorted(choices.items())),
                    consensus=agreed,
                    agreement=agreement,
                    simulated=self._table.simulated,
                )
            )
        statistics = Statistics(
            misses=self._misses,
            accuracy=round(self._total_score / self._scored_trials, 4) if self._scored_trials else None,
            median_rt_ms=round(float(np.median(timed.rt_ms)), 1) if len(timed.rt_ms) else None,
            reliability=split_half(timed, overall.readings, count),
            noise_ceiling=self._votes.ceiling(),
            curves=self._curves.fitted(),
        )
        return Labels(labelled, ceiling_ms, statistics)
