"""Turning rows into scored trials, for any task."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from experiments.datasets.errors import InputError
from experiments.datasets.importing.cells import ClassNames, ReactionTimes, index_base, number, read_items, whole_number
from experiments.datasets.importing.known_stimuli import KnownStimuli
from experiments.datasets.importing.mapping import Source
from experiments.datasets.importing.rows import TrialRow, Unused, trial_rows
from experiments.datasets.importing.section import CANDIDATES, REFERENCES
from experiments.datasets.records import TRIPLET_TASKS, Trial, first_option, rt_exclusion
from experiments.datasets.stimuli import StimulusSet, parse_split
from experiments.datasets.tables import MISSING
from experiments.datasets.transcripts import text_score

MAX_TRIALS = 10_000_000
IMAGE_COLUMNS = {
    "2afc": ("left", "right"),
    "triplet": ("first", "second", "third"),
    "anchored-triplet": ("reference", "left", "right"),
}
TRUTH = {"true": 1.0, "yes": 1.0, "correct": 1.0, "false": 0.0, "no": 0.0, "incorrect": 0.0}


class TrialReader:
    """Its methods raise LookupError with what is wrong with a row; `trials` adds where."""

    def __init__(self, sources: Sequence[Source], shown: StimulusSet | None) -> None:
        self.sources, self.section = sources, sources[0].section
        self.task = self.section.task
        self.items = read_items(self.section.items) if self.section.items else []
        self.known = KnownStimuli(shown, self.items)
        self.unused, self.clock = Unused(), ReactionTimes(self.section)
        relabels = shown is None or "label" in self.section.columns
        self.classes = ClassNames([] if relabels else [s.label for s in self.known.stimuli if s.label])
        self.notes: list[str] = []
        self.image_columns: Sequence[str] = ()
        self._has_images = shown is not None
        self._translations = {given.casefold(): meant for given, meant in self.section.answers.items()}
        self._pseudonyms: dict[tuple[str, str], str] = {}
        self._answered: Counter[str] = Counter()
        self._total = 0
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
        split = parse_split(cells.get("split", ""))
        if split and len(images) == 1:
            self.known.set_split(images[0], split)

        expected = self._expected(row, images)
        response = self._answer(row, cells["response"], expected) if "response" in cells else self._implied(row)
        rt_ms = (
            self.clock.read(cells["rt"], self.rt_unit(row.source), row.place)
            if "rt" in cells and response != ""
            else None
        )
        level = number(cells.get("level", ""), "level")
        participant = self._participant(row)
        has_twins = self.task in TRIPLET_TASKS and len(set(images)) < len(images)
        trial = Trial(
            participant,
            0,
            images,
            self._judged(row, images),
            expected,
            response,
            self._score(row, expected, response),
            rt_ms,
            "catch trial" if has_twins else rt_exclusion(rt_ms, self.section.rt_min_ms, self.section.rt_limit_ms),
            condition=cells.get("condition", ""),
            perturbation="" if level is None else cells.get("perturbation", "").casefold() or "level",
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

    def _check_shape(self, row: TrialRow) -> None:
        if not self.image_columns and self.task == "matching":
            references = sum(name.startswith("reference") for name in row.cells)
            self.image_columns = REFERENCES[:references] + CANDIDATES[: len(row.images) - references]
        self.image_columns = self.image_columns or IMAGE_COLUMNS.get(self.task, ("image",))
        if len(row.images) != len(self.image_columns):
            raise LookupError(f"{len(row.images)} images, but a trial here has {len(self.image_columns)}")

    @cached_property
    def _first_option(self) -> int:
        return first_option(self.image_columns)

    def _chance(self, trials: list[Trial]) -> float:
        if self.task in ("naming", "transcription"):
            classes = {stimulus.label for stimulus in self.known.stimuli} | {trial.expected for trial in trials}
            return 1 / max(2, len(classes - {""})) if self.task == "naming" else 0
        offers_none = any("none" in (trial.expected, trial.response) for trial in trials)
        return 1 / (len(self.image_columns) - self._first_option + offers_none)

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

    @cached_property
    def _position_base(self) -> int:
        answers = {self._translated(row.cells["response"]) for row in trial_rows(self.sources, Unused())}
        options = len(self.image_columns) - self._first_option
        base = index_base(self.section, ((n, options) for n in map(whole_number, answers) if n is not None), "answers")
        self.notes.append(f"The file's answers counted positions from {base}.")
        return base

    def _take_labels(self, row: TrialRow, images: Sequence[int]) -> None:
        """A column that was merely recognised does not overrule the labels of `[stimuli]`."""
        for name, position in zip(
            ("left_label", "right_label") if self.task == "2afc" else ("label",), images, strict=False
        ):
            trusted = name in self.section.columns or row.source.tool == "Psych-Omniglot" or not self._has_images
            if (label := row.cells.get(name)) and (trusted or not self.known.stimuli[position].label):
                self.known.set_label(position, label)

    def _judged(self, row: TrialRow, images: tuple[int, ...]) -> Sequence[int]:
        if self.task != "matching":
            return images if len(set(images)) == len(images) else images[:1]
        target = self.known.find(self._item(row.cells["target"])) if row.cells.get("target") else images[0]
        if target is None or target not in images:
            raise LookupError("the target is not one of the trial's images")
        return (target,)

    def _expected(self, row: TrialRow, images: Sequence[int]) -> str:
        shown = [self.known.stimuli[position] for position in images]
        labels, from_stimuli = [stimulus.label for stimulus in shown], ""
        if self.task in ("naming", "transcription"):
            from_stimuli = labels[0] if self.task == "naming" else shown[0].text
        elif self.task == "2afc" and all(labels):
            from_stimuli = "same" if labels[0] == labels[1] else "different"
        elif self.task == "matching" and all(labels):
            matches = [str(at) for at, label in enumerate(labels[self._first_option :], 1) if label == labels[0]]
            if len(matches) > 1 and "expected" not in row.cells:
                raise LookupError("several candidates match the reference; give the right answer in `expected`")
            from_stimuli = "none" if not matches else matches[0] if len(matches) == 1 else ""
        if "expected" in row.cells and ("expected" in self.section.columns or not from_stimuli):
            return self._answer(row, row.cells["expected"], "")
        return from_stimuli

    def _translated(self, cell: str) -> str:
        return self._translations.get(cell.casefold(), cell)

    def _implied(self, row: TrialRow) -> str | None:
        return "3" if "odd" in row.cells else "1" if "chosen" in row.cells else None

    def _answer(self, row: TrialRow, cell: str, expected: str) -> str:
        if self.task == "transcription":
            return cell
        answer = self._translated(cell)
        if self.task == "naming":
            return self.classes.match(answer, expected)
        word = answer.casefold()
        if word in {"2afc": ("same", "different"), "matching": ("none",)}.get(self.task, ()):
            return word
        if word in MISSING:
            return ""
        if self.task == "2afc":
            raise LookupError(f"the answer {cell!r} is neither 'same' nor 'different'; translate it with `answers`")
        options = row.images[self._first_option :]
        if len(options) == 2 and word in ("left", "right"):
            return "1" if word == "left" else "2"
        if (position := whole_number(answer)) is None:
            if answer not in options:
                raise LookupError(
                    f"the answer {cell!r} is neither a position nor an option; translate it with `answers`"
                )
            return str(options.index(answer) + 1)
        if not 0 <= position - self._position_base < len(options):
            raise LookupError(f"the answer {cell!r} is not the position of one of {len(options)} options")
        return str(position - self._position_base + 1)

    def _score(self, row: TrialRow, expected: str, response: str | None) -> float | None:
        if "correct" in row.cells and ("correct" in self.section.columns or not expected or response is None):
            cell = row.cells["correct"]
            score = TRUTH[cell.casefold()] if cell.casefold() in TRUTH else number(cell, "value of `correct`")
            if score is not None and not 0 <= score <= 1:
                raise LookupError(f"`correct` must lie between 0 and 1, and is {cell!r}")
            return score
        if not expected or response is None:
            return None
        return text_score(expected, response) if self.task == "transcription" else float(response == expected)
