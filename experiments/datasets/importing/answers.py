"""What an imported row's answer means, and whether it is right. Faults raise LookupError."""

from collections.abc import Sequence
from functools import cached_property

from experiments.datasets.importing.cells import ClassNames, index_base, number, whole_number
from experiments.datasets.importing.mapping import Source
from experiments.datasets.importing.rows import TrialRow, Unused, trial_rows
from experiments.datasets.records import Stimulus, first_option
from experiments.datasets.tables import MISSING
from experiments.datasets.transcripts import text_score

TRUTH = {"true": 1.0, "yes": 1.0, "correct": 1.0, "false": 0.0, "no": 0.0, "incorrect": 0.0}


class AnswerReader:
    def __init__(
        self, sources: Sequence[Source], image_columns: Sequence[str], classes: ClassNames, notes: list[str]
    ) -> None:
        self.sources, self.section = sources, sources[0].section
        self.task, self.classes, self.notes = self.section.task, classes, notes
        self._first_option = first_option(image_columns)
        self._options = len(image_columns) - self._first_option
        self._translations = {given.casefold(): meant for given, meant in self.section.answers.items()}

    def expected(self, row: TrialRow, shown: Sequence[Stimulus]) -> str:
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
        if "expected" not in row.cells:
            return from_stimuli
        from_file = self._answer(row, row.cells["expected"], "")
        if self.section.columns.get("expected") or not from_stimuli:
            return from_file
        if from_file not in ("", from_stimuli):
            raise LookupError(_disagreement(row, "expected", from_stimuli))
        return from_stimuli

    def _answer(self, row: TrialRow, cell: str, expected: str) -> str:
        if self.task == "transcription":  # NA may be what was typed, unless the RT is missing too
            return "" if cell.casefold() in MISSING and row.cells.get("rt", "?").casefold() in MISSING else cell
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
        if (position := whole_number(answer)) is None or (answer in options and self._answers_are_names):
            if answer not in options:
                raise LookupError(
                    f"the answer {cell!r} is neither a position nor an option; translate it with `answers`"
                )
            return str(options.index(answer) + 1)
        if not 0 <= position - self._position_base < len(options):
            raise LookupError(f"the answer {cell!r} is not the position of one of {len(options)} options")
        return str(position - self._position_base + 1)

    def score(self, row: TrialRow, expected: str, response: str | None) -> float | None:
        cell = row.cells.get("correct", "")
        given = TRUTH[cell.casefold()] if cell.casefold() in TRUTH else number(cell, "value of `correct`")
        if given is not None and not 0 <= given <= 1:
            raise LookupError(f"`correct` must lie between 0 and 1, and is {cell!r}")
        if self.section.columns.get("correct") or not expected or response is None:
            return 0 if given is None and response == "" and "correct" in row.cells else given
        if self.task == "transcription":
            return text_score(expected, response)
        if given not in (None, score := float(response == expected)):
            raise LookupError(_disagreement(row, "correct", expected))
        return score

    def _translated(self, cell: str) -> str:
        return self._translations.get(cell.casefold(), cell)

    def response(self, row: TrialRow, expected: str) -> str | None:
        if "response" in row.cells:
            return self._answer(row, row.cells["response"], expected)
        return "3" if "odd" in row.cells else "1" if "chosen" in row.cells else None

    @cached_property
    def _position_base(self) -> int:
        answers = {self._translated(row.cells["response"]) for row in trial_rows(self.sources, Unused())}
        options = self._options
        base = index_base(self.section, ((n, options) for n in map(whole_number, answers) if n is not None), "answers")
        self.notes.append(f"The file's answers counted positions from {base}.")
        return base

    @cached_property
    def _answers_are_names(self) -> bool:
        """Where stimuli are named by numbers, an answer could be a name or a position."""
        highest = 0
        for row in trial_rows(self.sources, Unused()):
            answer = self._translated(row.cells["response"])
            if answer.casefold() not in MISSING and answer not in row.images[self._first_option :]:
                return False
            highest = max(highest, whole_number(answer) or 0)
        could_be_positions = highest <= self._options
        if could_be_positions and self.section.index_base is None:
            raise LookupError("the answers could be names of stimuli or positions; for positions, give `index_base`")
        return not could_be_positions


def _disagreement(row: TrialRow, name: str, expected: str) -> str:
    column = row.source.columns[name]
    return (
        f"{column!r} is {row.cells[name]!r}, but otherwise the right answer would be {expected!r}; "
        f"in `columns`, set {name} = {column!r} to follow the file, or {name} = '' to ignore that column"
    )
