"""Which of a file's columns holds what. Whatever is not given is recognised by name, and is always shown."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.importing.section import ANY_TASK, CANDIDATES, REFERENCES, TASK_COLUMNS, ResponsesSection
from experiments.datasets.sheets import Sheet, column_key

Tool = Literal["a table", "jsPsych", "PsychoPy", "Mechanical Turk", "THINGS", "Psych-Omniglot", "vote counts"]

ALIASES = {
    "participant": "participant_id subject subject_id subj observer worker_id workerid prolific_pid puid",
    "rt": "rt_ms rt_s response_time reaction_time",
    "response": "answer choice object_response transcription",
    "image": "stimulus imagefile image_file imagename image_name",
    "label": "category",
    "expected": "correct_answer correctanswer correct_response corrans",
    "reference": "head_filename stimulus",
    "chosen": "winner_filename",
    "other": "loser_filename",
    "first": "image1 stim1",
    "second": "image2 stim2",
    "third": "image3 stim3",
}
NAMES = {name: (name, *ALIASES.get(name, "").split()) for names in (ANY_TASK, *TASK_COLUMNS.values()) for name in names}
HINTS = {alias for aliases in NAMES.values() for alias in aliases} | {
    "trial_type",
    "time_elapsed",
    "HITId",
    "Submission id",
}
# The ways in which a task's images and answer can be laid out, in order of preference.
LAYOUTS: dict[str, list[tuple[str, ...]]] = {
    "naming": [("image", "response"), ("image", "correct")],
    "transcription": [("image", "response")],
    "2afc": [("left", "right", "response"), ("left", "right", "correct")],
    "triplet": [("first", "second", "odd"), ("first", "second", "third", "response"), ("choices", "response")],
    "anchored-triplet": [
        ("reference", "chosen", "other"),
        ("reference", "left", "right", "response"),
        ("reference", "choices", "response"),
    ],
    "matching": [
        (reference, *rest, "response")
        for reference in ("reference", "reference1")
        for rest in (CANDIDATES[:2], ["choices"])
    ],
}
OPTIONAL = (
    "participant",
    "rt",
    "split",
    "perturbation",
    "level",
    "label",
    "left_label",
    "right_label",
    "expected",
    "correct",
    "excluded",
)
PSYCHOPY_ENDINGS = {"response": ".keys", "rt": ".rt", "correct": ".corr"}


@dataclass(frozen=True)
class Source:
    sheet: Sheet
    tool: Tool
    section: ResponsesSection

    def candidates(self, name: str) -> list[str]:
        """The file's columns that may be ours of this name."""
        if (
            name in ("odd", "response")
            and self.section.task == "triplet"
            and self._named("third")
            and self._named("odd")
        ):
            return self._named("odd") if name == "response" else []  # beside all three images, it is the answer
        return self._named(name)

    def _named(self, name: str) -> list[str]:
        if name in self.section.columns:
            return list(filter(None, [self.section.columns[name]]))  # "" says that there is none
        taken = {column_key(column) for column in self.section.columns.values()}
        header = [column.strip() for column in self.sheet.header if column_key(column) not in taken]
        for names in (NAMES[name][:1], NAMES[name][1:]):
            if found := [column for column in header if column_key(column) in names]:
                return found
        if self.tool == "PsychoPy" and name in PSYCHOPY_ENDINGS:
            # Once the user has named one column of a keyboard, the others go with it.
            named = (self.section.columns.get(role, "") for role in PSYCHOPY_ENDINGS)
            stem = next((column.rpartition(".")[0] for column in named if "." in column), "")
            if name == "correct" and not stem and len(self._named("response")) > 1:
                return []
            return [column for column in header if column.endswith(stem + PSYCHOPY_ENDINGS[name])]
        if self.tool == "Mechanical Turk" and name == "response":
            return [column for column in header if column.startswith("Answer.")]
        if self.tool == "Mechanical Turk" and name == "image":
            return [column for column in header if column.startswith("Input.") and "url" in column.lower()]
        return []

    @cached_property
    def layout(self) -> tuple[str, ...]:
        """The one that the user's columns point to, and otherwise the most complete."""
        layouts = (
            [("left", "right")]
            if self.tool == "Psych-Omniglot" and self.section.task == "2afc"
            else LAYOUTS[self.section.task]
        )
        return max(
            layouts,
            key=lambda names: (
                all(map(self.candidates, names)),
                sum(bool(self.section.columns.get(name)) for name in names if name != "correct"),
                sum(bool(self.candidates(name)) for name in names),
            ),
        )

    @cached_property
    def guesses(self) -> dict[str, list[str]]:
        section = self.section
        wanted = [*self.layout, *OPTIONAL, *REFERENCES, *CANDIDATES, "target", *section.columns]
        wanted += ["count"] * (self.tool == "vote counts")
        allowed = ANY_TASK + TASK_COLUMNS[section.task]
        return {name: self.candidates(name) for name in wanted if name in allowed}

    @cached_property
    def columns(self) -> dict[str, str]:
        """Our name for each column that is used, or a message that says exactly what is missing."""
        origin, header = self.sheet.origin, [column.strip() for column in self.sheet.header if column.strip()]
        missing = [name for name in self.layout if not self.guesses[name]]
        missing += ["rt"] * bool(self.section.rt_unit and not self.guesses["rt"])
        if missing:
            raise InputError(
                f"{origin}: the {self.section.task} task needs a column for {' and '.join(map(repr, missing))}; "
                f"name {'it' if len(missing) == 1 else 'them'} in `columns`. The file has {first_few(header, 25)}"
            )
        for name, found in self.guesses.items():
            if len(found) > 1 and name in (*self.layout, "rt", "participant"):
                raise InputError(f"{origin}: {name!r} could be any of {first_few(found, 25)}; name one in `columns`")
        return {name: found[0] for name, found in self.guesses.items() if len(found) == 1}

    @property
    def known_rt_unit(self) -> Literal["s", "ms"] | None:
        """Only where the column's name, or the tool that wrote it, fixes the unit."""
        column = column_key(self.columns.get("rt", ""))
        if column == "rt_ms" or (self.tool == "jsPsych" and column == "rt"):
            return "ms"
        return "s" if column == "rt_s" or (self.tool == "PsychoPy" and column.endswith((".rt", ".time"))) else None

    @cached_property
    def keyboard_columns(self) -> list[str]:
        """All that PsychoPy's answering component logs. In a row where they are all empty, it did not run."""
        stem, dot, _ = self.columns.get("response", "").rpartition(".")
        return (
            [name for name in self.sheet.header if name.startswith(stem + dot)]
            if dot and self.tool == "PsychoPy"
            else []
        )

    def describe(self) -> str:
        return f"Read as {self.tool}, with " + ", ".join(f"{name} = {column}" for name, column in self.columns.items())
