"""The keys of `[study]` that all tasks share. docs/studies.md explains each."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from experiments.datasets.labels import RtLabel
from experiments.datasets.sections import ExistingPath, Name, Section, fingerprint, require_distinct, require_known
from experiments.studies.answers import DeviceKind
from experiments.studies.perturbations import Perturbation
from experiments.studies.quality import Quality
from experiments.studies.wording import WORDING

EXITS = ("complete", "declined", "wrong_device", "full", "failed_practice", "quit", "technical", "withdrawn")
EXTRA_TRIAL_SHARE = 0.05
FEWEST_STEPS = 5

Duration = Annotated[int, Field(ge=0, le=3_600_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Money = Annotated[float, Field(ge=0, le=10_000)]
Inputs = Annotated[list[Literal["keyboard", "pointer"]], Field(min_length=1)]


def _keys_among(known: Any, what: str) -> AfterValidator:
    return AfterValidator(lambda given: {require_known(key, known, what): value for key, value in given.items()})


def _distinct_names(sections: list[Any]) -> list[Any]:
    require_distinct([section.name for section in sections])
    return sections


Wording = Annotated[dict[str, Annotated[str, Field(max_length=50_000)]], _keys_among(WORDING, "key")]


class Exit(Section):
    code: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    pay: Money | None = None


class Question(Section):
    name: Name
    text: str
    choices: list[str] = []
    required: bool = False


class Condition(Section):
    """A group of participants, and the keys that differ for it."""

    name: Name
    fixation_ms: Duration | None = None
    exposure_ms: Duration | None = None
    mask_ms: Duration | None = None
    deadline_ms: Duration | None = None
    feedback: bool | None = None
    inputs: Inputs | None = None
    perturbations: list[Perturbation] | None = None
    wording: Wording = {}

    @model_validator(mode="after")
    def _one_consent(self) -> Self:
        if "consent" in self.wording:
            raise ValueError("people consent before they get a condition, so a condition cannot reword consent")
        return self


class Simulation(Section):
    dropout: Share = 0
    careless: Share = 0


class Design(Section):
    default_wording: ClassVar[dict[str, str]] = {}
    quality_preset: ClassVar[dict[str, dict[str, Any]]] = {}
    fewest_catch_trials: ClassVar[int] = 4
    has_right_choices: ClassVar[bool] = True

    task: str
    trials_per_participant: int = Field(100, ge=1, le=5000)
    judgments_per_stimulus: int = Field(8, ge=1, le=10_000)
    trial_list: ExistingPath | None = None
    perturbations: list[Perturbation] = []
    conditions: Annotated[list[Condition], Field(max_length=50), AfterValidator(_distinct_names)] = []
    sampling: Literal["even", "adaptive", "staircase"] = "even"
    target_reliability: float | None = Field(None, ge=0.3, lt=1)
    budget: float | None = Field(None, gt=0, le=10_000_000)

    gap_ms: Duration = 300
    fixation_ms: Duration = 400
    exposure_ms: Duration = 0
    mask_ms: Duration = 0
    deadline_ms: Duration = 0
    feedback: bool = False
    block_size: int = Field(50, ge=1, le=500)
    inputs: Inputs = ["keyboard", "pointer"]
    stimulus_px: int = Field(280, ge=32, le=2000)
    stimulus_mm: float | None = Field(None, ge=5, le=500)
    calibrate: bool = False
    fullscreen: bool = False
    devices: Annotated[list[DeviceKind], Field(min_length=1)] = ["desktop"]
    min_screen_px: int = Field(0, ge=0)

    language: Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*$")] = "en"
    wording: Wording = {}
    questions: Annotated[list[Question], Field(max_length=50), AfterValidator(_distinct_names)] = []
    id_parameters: list[str] = ["PROLIFIC_PID", "participantId", "survey_code", "participant"]
    reward: Money = 0
    exits: Annotated[dict[str, Exit], _keys_among(EXITS, "exit")] = {}

    practice_trials: int = Field(8, ge=0, le=100)
    practice_pass: Share = 0.75
    practice_attempts: int = Field(2, ge=1, le=5)
    catch_trials: int | None = Field(None, ge=0, le=500)
    repeat_trials: int | None = Field(None, ge=0, le=500)
    rt_min_ms: float = Field(200, ge=0)
    rt_max_ms: float = Field(28_000, ge=100)
    rt_label: RtLabel = "model"
    quality: Quality = Quality()

    max_active_sessions: int | None = Field(None, ge=1)
    idle_minutes: float = Field(15, gt=0, le=10_080)
    simulation: Simulation = Simulation()

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(chosen := given.get("quality", {}), dict):
            return given
        merged = dict(chosen)
        for rule, preset in cls.quality_preset.items():
            if isinstance(settings := chosen.get(rule, {}), dict):
                merged[rule] = preset | settings
        return given | {"quality": merged}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rt_min_ms >= self.rt_max_ms:
            raise ValueError("rt_min_ms must be below rt_max_ms")
        if self.stimulus_mm and not self.calibrate:
            raise ValueError("stimulus_mm needs calibrate = true")
        if self.budget and not 0 < self.reward <= self.budget:
            raise ValueError("budget needs a reward, and must cover at least one")
        if self.sampling != "even" and self.trial_list:
            raise ValueError(f"sampling = {self.sampling!r} builds its own trials, and so cannot follow a trial_list")
        if self.sampling == "adaptive" and self.conditions:
            raise ValueError("sampling = 'adaptive' would give conditions different trials; make a study for each")
        if self.sampling == "staircase" and not self.has_right_choices:
            raise ValueError("a staircase needs choices that are right or wrong: 2afc, matching or naming")
        for design in self.by_condition.values():
            if self.sampling == "staircase" and [len(p.levels) >= FEWEST_STEPS for p in design.perturbations] != [True]:
                raise ValueError(f"a staircase needs one perturbation, with at least {FEWEST_STEPS} levels")
            if design.mask_ms and not design.exposure_ms:
                raise ValueError("mask_ms needs exposure_ms, since the mask follows the exposure")
            if design.deadline_ms and design.deadline_ms <= self.rt_min_ms:
                raise ValueError("deadline_ms must be above rt_min_ms, or no answer could count")
            if "pointer" not in design.inputs and self.devices != ["desktop"]:
                raise ValueError("phones and tablets need 'pointer' among the inputs")
        return self

    @cached_property
    def by_condition(self) -> dict[str, Self]:
        """The design as each condition meets it. A study without conditions has one, with an empty name."""
        designs: dict[str, Any] = {}
        for condition in self.conditions:
            changes = {key: value for key, value in condition if key != "name" and value is not None}
            changes |= {"conditions": [], "wording": self.wording | condition.wording}
            designs[condition.name] = self.model_construct(**(dict(self) | changes))
        return designs or {"": self}

    @property
    def is_steered(self) -> bool:
        """By a worker, between sessions."""
        return self.sampling == "adaptive" or bool(self.target_reliability)

    @property
    def words(self) -> dict[str, str]:
        return WORDING | self.default_wording | self.wording

    @property
    def consent_version(self) -> str:
        return fingerprint(self.words["consent"])[:12]

    @property
    def catch_count(self) -> int:
        if self.catch_trials is not None:
            return self.catch_trials
        return max(self.fewest_catch_trials, round(EXTRA_TRIAL_SHARE * self.trials_per_participant))

    @property
    def repeat_count(self) -> int:
        wanted = int(EXTRA_TRIAL_SHARE * self.trials_per_participant)
        return min(wanted if self.repeat_trials is None else self.repeat_trials, self.trials_per_participant // 2)
