"""Files, and how to read them into a dataset. The experiment file, the import command and uploads all make one."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.folder import Publication
from experiments.datasets.freeze import Edition
from experiments.datasets.importing.mapping import Source
from experiments.datasets.importing.reader import TrialReader
from experiments.datasets.importing.rows import Unused, trial_rows
from experiments.datasets.importing.section import ResponsesSection
from experiments.datasets.importing.sources import open_sources
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.records import Stimulus, Trial, TrialTable
from experiments.datasets.sections import ExistingPath, Name, Section, Seed
from experiments.datasets.stimuli import Shares, StimuliSection, StimulusSet, list_stimuli, read_stimuli

PREVIEW_ROWS = 5
MAX_REPEATED_SHARE = 0.3


@dataclass(frozen=True)
class Imported:
    stimuli: list[Stimulus]
    table: TrialTable = field(default_factory=TrialTable)
    unused: Unused = field(default_factory=Unused)
    mappings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Preview:
    source: Source
    rows: list[list[str]]
    """The first trials, in the order of `source.columns`."""
    problem: str = ""


def read_responses(section: ResponsesSection, shown: StimulusSet | None) -> Imported:
    """The stimuli come back with any labels and splits that the trials give."""
    with open_sources(section, _classes(shown.stimuli if shown else [])) as sources:
        reader = TrialReader(sources, shown)
        trials = reader.trials()
        if not trials:
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in reader.unused.counts.items())
            raise InputError(f"{section.file}: holds no {section.task} trials ({reasons or 'it has no rows'})")
        notes = [f"The trials were imported from {sources[0].tool}.", *reader.notes]
        if timed := [source for source in sources if "rt" in source.columns]:
            unit = reader.rt_unit(timed[0])
            reader.clock.check([trial.rt_ms for trial in trials if trial.rt_ms is not None], unit)
            notes += _check_timed_trials(section, [trial for trial in trials if trial.rt_ms])
            limits = f"{section.rt_min_ms:g} and {section.rt_limit_ms:g} ms"
            notes.append(f"RTs were read in {unit}, and had to lie between {limits}.")
        else:
            notes.append("The data has no RT for each trial.")
        notes += reader.classes.report(section, sum(1 for trial in trials if trial.response))
        if reader.overruled_labels:
            notes.append(
                f"In {reader.overruled_labels:,} rows the file's label differs from the stimulus's, which was used."
            )
        if counts := reader.unused.counts:
            notes.append(f"Rows not used: {'; '.join(f'{reason}: {count:,}' for reason, count in counts.items())}.")
        table = TrialTable(section.task, reader.image_columns, trials=trials, notes=notes)
        return Imported(reader.known.stimuli, table, reader.unused, list(dict.fromkeys(s.describe() for s in sources)))


def _check_timed_trials(section: ResponsesSection, timed: list[Trial]) -> list[str]:
    if (excluded := sum(trial.excluded in ("too fast", "too slow") for trial in timed)) > len(timed) / 2:
        raise InputError(
            f"responses: {excluded:,} of {len(timed):,} RTs lie outside {section.rt_min_ms:g} to "
            f"{section.rt_limit_ms:g} ms; check rt_min_ms and rt_max_ms"
        )
    if "count" in section.columns:
        return []
    signatures = [hash((trial.participant, trial.images, trial.response, trial.rt_ms)) for trial in timed]
    repeats = len(signatures) - len(set(signatures))
    if timed[0].participant and repeats > MAX_REPEATED_SHARE * len(timed):
        raise InputError(
            f"{section.file}: {repeats:,} of {len(timed):,} trials have another's participant, images, answer and RT; "
            "the same data seems to be there twice"
        )
    return [f"{repeats:,} trials have the same participant, images, answer and RT as another."] * bool(repeats)


def _classes(stimuli: list[Stimulus]) -> list[str]:
    return sorted({stimulus.label for stimulus in stimuli} - {""})


class Recipe(Section):
    name: Name
    seed: Seed = 0
    dataset: ExistingPath | None = None
    """One that is frozen already, in place of stimuli and responses."""
    stimuli: StimuliSection | None = None
    responses: ResponsesSection | None = None
    publication: Publication = Publication()

    @property
    def edition(self) -> Edition:
        rt_label = self.responses.rt_label if self.responses else "model"
        return Edition(self.name, self.seed, rt_label=rt_label, publication=self.publication)

    def read(self, store: Path, progress: Progress = unwatched) -> Imported:
        shown = read_stimuli(self.stimuli, store, progress) if self.stimuli else None
        if self.responses:
            progress(f"Reading {self.responses.file.name}", 0, 1)
            imported = read_responses(self.responses, shown)
            progress(f"Reading {self.responses.file.name}", 1, 1)
        else:
            imported = Imported(shown.stimuli if shown else [])
        imported.stimuli[:] = (self.stimuli or Shares()).split(imported.stimuli, self.seed)
        return imported

    def preview(self) -> Preview:
        """How the first file would be read. It decodes no image."""
        assert self.responses
        needs_classes = self.stimuli and self.responses.format == "votes"
        classes = _classes(list(list_stimuli(self.stimuli).values())) if self.stimuli and needs_classes else []
        with open_sources(self.responses, classes) as sources:
            try:
                rows = islice(trial_rows(sources[:1], Unused()), PREVIEW_ROWS)
                return Preview(sources[0], [list(row.cells.values()) for row in rows])
            except InputError as error:
                return Preview(sources[0], [], str(error))
