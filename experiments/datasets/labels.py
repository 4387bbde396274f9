"""Per-stimulus labels and a dataset's statistics, tallied from a stream of trials."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from experiments.datasets.batches import Batch
from experiments.datasets.folder import Statistics
from experiments.datasets.psychometric import Curves
from experiments.datasets.records import TRIPLET_TASKS, LabelledStimulus, Stimulus, TrialTable, first_option
from experiments.datasets.reliability import TripletVotes, split_half
from experiments.datasets.timed_trials import RtLog, TimedTrials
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
        self._judgments, self._scored, self._correct = np.zeros((3, len(stimuli)))
        self._choices: Counter[tuple[int, str]] = Counter()
        self._rts, self._curves, self._votes = RtLog(), Curves(), TripletVotes(self._first_option)
        self._misses, self._scored_trials, self._total_score = 0, 0, 0.0
        self.participants: dict[str, int] = defaultdict(itertools.count().__next__)
        self.trials = 0
        self.exclusions: Counter[str] = Counter()

    def add(self, batch: Batch) -> None:
        self.trials += len(batch.trials)
        if reasons := list(filter(None, batch["excluded"])):
            self.exclusions.update(reasons)
            if len(reasons) == len(batch.trials):
                return
            batch = Batch([trial for trial in batch.trials if not trial.excluded])
        correct = batch.numbers("correct")
        scored, scores = ~np.isnan(correct), np.nan_to_num(correct)
        np.add.at(self._judgments, batch.judged, 1.0)
        np.add.at(self._scored, batch.judged, np.repeat(scored, batch.sizes).astype(float))
        np.add.at(self._correct, batch.judged, np.repeat(scores, batch.sizes))
        self._scored_trials += int(scored.sum())
        self._total_score += float(scores.sum())
        self._misses += batch["response"].count("")
        if "staircase" not in batch["sampling"]:  # each level would hold only the people whom it suits
            self._curves.add(batch)
        self._rts.add(batch, list(map(self.participants.__getitem__, batch["participant"])))
        if self._table.task in TRIPLET_TASKS:
            self._count_votes(batch)
        else:
            answers = np.repeat(np.array(self._meanings(batch), dtype=object), batch.sizes)
            self._choices.update(zip(batch.judged.tolist(), answers, strict=True))

    def _meanings(self, batch: Batch) -> Sequence[str | None]:
        if self._table.task == "transcription":
            return [response and plain(response) for response in batch["response"]]
        if self._table.task != "matching":
            return batch["response"]
        meanings = list(batch["response"])
        for at, response in enumerate(meanings):
            if response and response.isdecimal():
                chosen = self._stimuli[batch.images[at, self._first_option + int(response) - 1]]
                meanings[at] = chosen.label or chosen.image
        return meanings

    def _count_votes(self, batch: Batch) -> None:
        places = np.array([int(response or 0) for response in batch["response"]])
        images, places = batch.images[is_answered := places > 0], places[places > 0]
        chosen = images[np.arange(len(images)), self._first_option + places - 1]
        is_typical = np.array(batch["sampling"])[is_answered] != "adaptive"  # those are near ties
        self._votes.add(images[is_typical], chosen[is_typical])
        options = images[:, self._first_option :]
        self._choices.update(zip(chosen.tolist(), itertools.repeat("chosen")))
        self._choices.update(zip(options[options != chosen[:, None]].tolist(), itertools.repeat("not chosen")))

    @property
    def timed(self) -> TimedTrials:
        """A view, which must be dropped before more is added."""
        return self._rts.everything()

    def labels(self, method: RtLabel) -> Labels:
        from experiments.datasets import rt_model  # scipy would add 40 MB to the web server

        fit, count = rt_model.shrunk_effects if method == "model" else rt_model.plain_means, len(self._stimuli)
        # Training labels come from a fit of their own, so that no held-out RT can reach training.
        timed = self._rts.training(np.array([stimulus.split == "train" for stimulus in self._stimuli]))
        training = fit(timed, count)._replace(readings=np.empty(0))
        ceiling_ms = round(float(np.percentile(timed.rt_ms, 99)), 1) if len(timed.rt_ms) else None
        timed = self._rts.everything()
        overall = fit(timed, count)

        choices_of: dict[int, Counter[str]] = defaultdict(Counter)
        for (at, answer), votes in self._choices.items():
            if answer:
                choices_of[at][answer] = votes

        labelled = []
        for at, stimulus in enumerate(self._stimuli):
            rts = training if stimulus.split == "train" else overall
            choices, has_rt = choices_of[at], rts.counts[at] > 0
            agreed, agreement = consensus(choices) if choices and self._table.task == "transcription" else (None, None)
            labelled.append(
                LabelledStimulus(
                    image=stimulus.image,
                    file=stimulus.file,
                    label=stimulus.label,
                    text=stimulus.text,
                    group=stimulus.group,
                    split=stimulus.split,
                    generated=stimulus.generated,
                    judgments=int(self._judgments[at]),
                    accuracy=round(float(self._correct[at] / self._scored[at]), 4) if self._scored[at] else None,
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
