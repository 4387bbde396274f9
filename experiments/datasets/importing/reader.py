"""Turning rows into scored trials, for any task."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from experiments.datasets.errors import InputError
from experiments.datasets.importing.answers import TRUTH, AnswerReader
from experiments.datasets.importing.cells import ClassNames, ReactionTimes, index_base, number, read_items, whole_number
from experiments.datasets.importing.known_stimuli import KnownStimuli
from experiments.datasets.importing.mapping import Source
from experiments.datasets.importing.rows import TrialRow, Unused, trial_rows
from experiments.datasets.importing.section import CANDIDATES, REFERENCES
from experiments.datasets.records import TRIPLET_TASKS, Trial, first_option, rt_exclusion
from experiments.datasets.stimuli import StimulusSet, parse_split
from experiments.datasets.tables import MISSING

MAX_TRIALS = 10_000_000
IMAGE_COLUMNS = {
    "2afc": ("left", "right"),
    "triplet": ("first", "second", "third"),
    "anchored-triplet": ("reference", "left", "right"),
}


class TrialReader:
    """Its methods raise LookupError with what is wrong with a row; `trials` adds where."""

    def __init__(self, sources: Sequence[Source], shown: StimulusSet | None) -> None:
        self.sources, self.section = sources, sources[0].section
        self.task = self.section.task
        self.items = read_items(self.section.items) if self.section.items else []
        self.known = KnownStimuli(shown, self.items)
        self.unused, self.clock = Unused(), ReactionTimes(self.section)
        relabels = shown is None or bool(self.section.columns.get("label"))
        self.classes = ClassNames([] if relabels else [s.label for s in self.known.stimuli if s.label])
        self.notes: list[str] = []
        self.image_columns: Sequence[str] = ()
        self._has_images = shown is not None
        self._pseudonyms: dict[tuple[str, str], str] = {}
        self._answered: Counter[str] = Counter()
        self._total = self.overruled_labels = 0
        if shown and not self.items and self.section.format == "things":
            raise InputError(
                "responses.items: give the file that lists the images in index order; sorting them is not safe"
            )

    def trials(self) -> list[Trial]:
        trials: list[Trial] = []
        for row in trial_rows(self.sources, self.unused):
            try:
                trials += self._trials_of(row)
            except LookupError as error:
                raise InputError(f"{row.place}: {error}") from None
        # Only psychometric curves need the chance rate, and it is known only once all classes are.
        if any(trial.level is not None for trial in trials):
            chance = self._chance(trials)
            for at, trial in enumerate(trials):
                trials[at] = trial._replace(chance=chance)
        return trials

    def _trials_of(self, row: TrialRow) -> Iterator[Trial]:
        found = [self.known.find(self._item(name)) for name in row.images]
        images = tuple(position for position in found if position is not None)
        if len(images) < len(found):
            self.unused.add(row.source, row.line, "about an image that the stimulus table omits")
            return
        cells = row.cells
        self._check_shape(row)
        self._take_labels(row, images)
        split = "" if cells.get("split") == "mixed" else parse_split(cells.get("split", ""))
        if split and len(images) == 1:
            self.known.set_split(images[0], split)

        expected = self._answers.expected(row, [self.known.stimuli[position] for position in images])
        response = self._answers.response(row, expected)
        rt_ms = (
            self.clock.read(cells["rt"], self.rt_unit(row.source), row.place)
            if "rt" in cells and response != ""
            else None
        )
        level = number(cells.get("level", ""), "level")
        participant = self._participant(row)
        kind = cells.get("perturbation", "").casefold()
        has_twins = self.task in TRIPLET_TASKS and len(set(images)) < len(images)
        trial = Trial(
            participant,
            0,
            images,
            self._judged(row, images),
            expected,
            response,
            self._answers.score(row, expected, response),
            rt_ms,
            "catch trial" if has_twins else self._exclusion(row, rt_ms),
            condition=cells.get("condition", ""),
            perturbation=("" if kind in MISSING else kind) or ("" if level is None else "level"),
            level=level,
            kind=expected if self.task == "2afc" or expected == "none" else "",
            split=split if len(images) > 1 else "",
        )
        count = whole_number(cells.get("count", "1"))
        if count is None:
            raise LookupError(f"the count {cells['count']!r} is not a whole number")
        first = self._answered[participant] + 1
        self._answered[participant] += count
        self._total += count
        if self._total > MAX_TRIALS:
            raise LookupError(f"over the limit of {MAX_TRIALS:,} trials")
        yield from (Trial(participant, position, *trial[2:]) for position in range(first, first + count))

    def _exclusion(self, row: TrialRow, rt_ms: float | None) -> str:
        given = row.cells.get("excluded", "")
        if given.casefold() in MISSING or TRUTH.get(given.casefold()) == 0 or whole_number(given) == 0:
            return rt_exclusion(rt_ms, self.section.rt_min_ms, self.section.rt_limit_ms)
        return "excluded in the file"

    def _check_shape(self, row: TrialRow) -> None:
        if not self.image_columns and self.task == "matching":
            references = sum(name.startswith("reference") for name in row.cells)
            self.image_columns = REFERENCES[:references] + CANDIDATES[: len(row.images) - references]
        self.image_columns = self.image_columns or IMAGE_COLUMNS.get(self.task, ("image",))
        if len(row.images) != len(self.image_columns):
            raise LookupError(f"{len(row.images)} images, but a trial here has {len(self.image_columns)}")

    @cached_property
    def _answers(self) -> AnswerReader:
        """Made at the first row, which settles how many images a trial has."""
        return AnswerReader(self.sources, self.image_columns, self.classes, self.notes)

    def _chance(self, trials: list[Trial]) -> float:
        if self.task in ("naming", "transcription"):
            classes = {stimulus.label for stimulus in self.known.stimuli} | {trial.expected for trial in trials}
            return 1 / max(2, len(classes - {""})) if self.task == "naming" else 0
        offers_none = any("none" in (trial.expected, trial.response) for trial in trials)
        return 1 / (len(self.image_columns) - first_option(self.image_columns) + offers_none)

    def rt_unit(self, source: Source) -> str:
        if unit := self.section.rt_unit or source.known_rt_unit:
            return unit
        raise InputError(
            f"responses.rt_unit: say whether {source.columns['rt']!r} in {source.sheet.origin} is in 's' or 'ms'"
        )

    def _participant(self, row: TrialRow) -> str:
        """The file's own IDs may be recruiter IDs, which a dataset must not hold."""
        source, given = row.source, row.cells.get("participant")
        by_file = source.tool in ("jsPsych", "PsychoPy") or (
            given is None and len(self.sources) > 1 and source.tool == "a table"
        )
        if given == "" and not by_file:
            raise LookupError("the participant is missing")
        if given is None and not by_file:
            return ""
        person = (source.sheet.origin if by_file else "", (given or "").casefold())
        if person not in self._pseudonyms:
            self._pseudonyms[person] = f"p{len(self._pseudonyms) + 1:04}"
        return self._pseudonyms[person]

    def _item(self, name: str) -> str:
        if not self.items:
            return name
        index = whole_number(name)
        if index is None or not 0 <= index - self._item_base < len(self.items):
            raise LookupError(f"{name!r} is not the index of one of the {len(self.items):,} items")
        return self.items[index - self._item_base]

    @cached_property
    def _item_base(self) -> int:
        indices = {whole_number(name) for row in trial_rows(self.sources, Unused()) for name in row.images}
        base = index_base(self.section, ((index, len(self.items)) for index in indices if index is not None), "indices")
        self.notes.append(f"Indices of items counted from {base}.")
        return base

    def _take_labels(self, row: TrialRow, images: Sequence[int]) -> None:
        """A column that was merely recognised does not overrule the labels of `[stimuli]`."""
        for name, position in zip(
            ("left_label", "right_label") if self.task == "2afc" else ("label",), images, strict=False
        ):
            trusted = name in self.section.columns or row.source.tool == "Psych-Omniglot" or not self._has_images
            if (label := row.cells.get(name)) and (trusted or not self.known.stimuli[position].label):
                self.known.set_label(position, label)
            elif label and label.casefold() != self.known.stimuli[position].label.rpartition("/")[2].casefold():
                self.overruled_labels += 1

    def _judged(self, row: TrialRow, images: tuple[int, ...]) -> Sequence[int]:
        if self.task != "matching":
            return images if len(set(images)) == len(images) else images[:1]
        target = self.known.find(self._item(row.cells["target"])) if row.cells.get("target") else images[0]
        if target is None or target not in images:
            raise LookupError("the target is not one of the trial's images")
        return (target,)
