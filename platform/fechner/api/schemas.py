"""What the API takes and gives."""

from datetime import datetime
from typing import Any, Literal

from ninja import Field, Schema
from pydantic import ConfigDict

from experiments.studies.standing import standing_of
from training.runs import workers


class Body(Schema):
    model_config = ConfigDict(extra="forbid")


class ProjectOut(Schema):
    id: int
    name: str
    currency: str


class JobOut(Schema):
    id: int
    project: int = Field(alias="project_id")
    name: str
    simulated: bool = Field(description="Made from simulated participants, and no evidence about people.")
    status: str = Field(description="draft, queued, running, done, failed, cancelled or erased.")
    error: str
    created_at: datetime


class WithHoldUp(Schema):
    hold_up: str = Field(description="Why a queued or running job is not moving.")

    @staticmethod
    def resolve_hold_up(job: Any) -> str:
        return workers.hold_up(job)


class DraftOut(JobOut, WithHoldUp):
    study: int | None = Field(alias="study_id", description="Once it has opened.")
    problems: list[str]

    @staticmethod
    def resolve_problems(draft: Any) -> list[str]:
        return [text for text, _ in draft.gallery.get("problems", ())]


class StudyOut(Schema):
    id: int
    project: int = Field(alias="project_id")
    name: str
    simulated: bool
    paused: bool
    link: str
    created_at: datetime


class StandingOut(Schema):
    needed: int
    filled: int
    given_up: int
    quota_met: bool
    stopped: str
    people_needed: int
    included: int
    excluded: int
    stalled: int
    sessions: dict[str, int] = Field(description="By status, without previews.")


class StudyDetail(StudyOut):
    task: str = Field(alias="task.task")
    standing: StandingOut

    @staticmethod
    def resolve_standing(study: Any) -> Any:
        return standing_of(study)


class SessionOut(Schema):
    id: int
    participant: str | None = Field(alias="shown_id", description="The recruiter's ID. Viewers get null.")
    pseudonym: str | None
    status: str
    condition: str
    included: bool
    flags: list[dict[str, Any]]
    consented_at: datetime | None
    ended_at: datetime | None

    @staticmethod
    def resolve_pseudonym(session: Any) -> str | None:
        return session.pseudonym if session.consented_at else None


class Verdict(Body):
    include: bool | None = Field(description="null hands the decision back to the rules.")
    reason: str = Field("", max_length=500, pattern=r"^[^\x00]*$")


class DatasetOut(JobOut):
    study: int | None = Field(alias="study_id")
    version: int
    hash: str


class DatasetDetail(DatasetOut, WithHoldUp):
    manifest: dict[str, Any] | None

    @staticmethod
    def resolve_manifest(dataset: Any) -> Any:
        return dataset.tables.manifest.model_dump() if dataset.status == "done" else None


class TransferIn(Body):
    dataset: int
    name: str
    mode: Literal["full", "lora", "head"] = "head"
    epochs: int | None = None


class Launch(Body):
    dataset: int
    train: dict[str, Any] = Field({}, description="The keys of the experiment file's [train]. Models go by name.")
    labelled: int | None = Field(None, description="A dataset, for gLocal and HumanGuideNet.")
    transfer: list[TransferIn] = Field([], max_length=20)
    evaluate: list[dict[str, Any]] = Field(
        [], max_length=100, description="As [[evaluate]], with a dataset's id as `dataset`, and without files."
    )


class SweepOut(JobOut):
    dataset: int = Field(alias="dataset_id")


class ScoreOut(Schema):
    dataset: str
    metric: str
    model: str
    arm: str
    mean: float
    standard_error: float | None


class SweepDetail(SweepOut, WithHoldUp):
    verdicts: dict[str, str]
    scores: list[ScoreOut]

    @staticmethod
    def resolve_verdicts(sweep: Any) -> dict[str, str]:
        verdicts: dict[str, str] = {}
        for title, text in sweep.summary.get("verdicts", ()):
            verdicts[title] = f"{verdicts.get(title, '')} {text}".strip()
        return verdicts

    @staticmethod
    def resolve_scores(sweep: Any) -> list[dict[str, Any]]:
        return [dict(zip(ScoreOut.model_fields, row, strict=True)) for row in sweep.summary.get("scores", ())]


class RunOut(Schema):
    dataset: str
    model: str
    arm: str
    seed: int
    metrics: dict[str, float]


class EventOut(Schema):
    id: int
    data: dict[str, Any]
