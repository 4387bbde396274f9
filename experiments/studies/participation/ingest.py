"""Storing answers. Safe to repeat, and a bad answer never harms those that came with it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.utils import timezone
from pydantic import ValidationError

from experiments.datasets.sections import describe
from experiments.studies.answers import Answer
from experiments.studies.models import TRIAL_IDS_PER_SESSION, Response, Session
from experiments.studies.participation.refusal import Refusal
from experiments.studies.participation.tokens import Bearer, session_of
from experiments.studies.tasks.base import Task

MAX_ANSWERS_PER_REQUEST = 100
ROWS_PER_STATEMENT = 1000


@dataclass
class Submission:
    """One request's answers, and what became of each."""

    bearer: Bearer
    answers: list[Answer] = field(default_factory=list)
    stored: list[int] = field(default_factory=list)
    rejected: list[dict[str, Any]] = field(default_factory=list)
    feedback: dict[int, float | None] = field(default_factory=dict)

    def reject(self, trial: Any, status: int, error: str) -> None:
        self.rejected.append({"trial": trial if type(trial) is int else None, "status": status, "error": error})


def parse_submission(bearer: Bearer, given: Any) -> Submission:
    if not isinstance(given, list) or not given:
        raise Refusal(400, "the body must be a list of answers")
    if len(given) > MAX_ANSWERS_PER_REQUEST:
        raise Refusal(413, f"a request holds at most {MAX_ANSWERS_PER_REQUEST} answers")
    submission = Submission(bearer)
    for item in given:
        try:
            submission.answers.append(Answer.model_validate(item))
        except ValidationError as error:
            submission.reject(item.get("trial") if isinstance(item, dict) else None, 422, describe(error))
    return submission


class AnswerKey(NamedTuple):
    task: Task
    choices: tuple[frozenset[str], ...]
    expected: tuple[str, ...]


@lru_cache(maxsize=4096)
def _shared(choices: frozenset[str]) -> frozenset[str]:
    return choices


@lru_cache(maxsize=10_000)
def _answer_key(bearer: Bearer) -> AnswerKey:
    """A session's trials never change, and what is kept here takes 16 bytes for each."""
    session = session_of(bearer)
    task, trials = session.task, session.trials()
    return AnswerKey(
        task,
        tuple(_shared(frozenset(task.choices(trial))) for trial in trials),
        tuple(sys.intern(trial.expected) for trial in trials),
    )


def _check(bearer: Bearer, answer: Answer) -> None:
    key = _answer_key(bearer)
    session_id, index = divmod(answer.trial, TRIAL_IDS_PER_SESSION)
    if session_id != bearer.session_id or index >= len(key.choices):
        raise Refusal(403, "this trial does not belong to this session")
    if answer.evidence.timed_out and not key.task.deadline_ms:
        raise Refusal(422, "this study has no deadline, so a trial cannot time out")
    if choices := key.choices[index]:
        if answer.evidence.timed_out and answer.response:
            raise Refusal(422, "a choice that timed out has no response")
        if not answer.evidence.timed_out and answer.response not in choices:
            raise Refusal(422, f"response: {answer.response!r:.60} is not one of this trial's choices")


def store(submissions: Sequence[Submission]) -> None:
    """Commit all acceptable answers in one transaction. Only after that are any marked as stored."""
    accepted: list[tuple[Submission, Answer]] = []
    for submission in submissions:
        for answer in submission.answers:
            try:
                _check(submission.bearer, answer)
                accepted.append((submission, answer))
            except Refusal as refusal:
                submission.reject(answer.trial, refusal.status, refusal.reason)
    if not accepted:
        return

    with transaction.atomic():
        statuses = _statuses({submission.bearer.session_id for submission, _ in accepted})
        withdrawn = {pk for pk, status in statuses.items() if status == "withdrawn"}
        if returned := [pk for pk, status in statuses.items() if status == "dropped_out"]:
            Session.objects.filter(pk__in=returned).update(status=Session.Status.ACTIVE, late=True)
        first: dict[int, Answer] = {}
        for submission, answer in accepted:
            if submission.bearer.session_id not in withdrawn:
                first.setdefault(answer.trial, answer)
        held = _insert(first)

    for submission, answer in accepted:
        if submission.bearer.session_id in withdrawn:
            submission.reject(answer.trial, 410, "this participant has withdrawn")
        elif held[answer.trial] != (answer.response, answer.rt_ms):
            submission.reject(answer.trial, 409, "this trial already has another answer")
        else:
            submission.stored.append(answer.trial)
            if (key := _answer_key(submission.bearer)).task.feedback:
                expected = key.expected[answer.trial % TRIAL_IDS_PER_SESSION]
                submission.feedback[answer.trial] = key.task.score(expected, answer.response)


# Plain SQL: the ORM can neither say which rows of a batch were new, nor build them at this rate.


def _statuses(session_ids: set[int]) -> dict[int, str]:
    # The shared lock makes a withdrawal wait for this batch, or this batch for the withdrawal.
    lock = " FOR SHARE" if connection.features.has_select_for_update else ""
    slots = ",".join(["%s"] * len(session_ids))
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT id, status FROM {Session._meta.db_table} WHERE id IN ({slots}){lock}", list(session_ids)
        )
        return dict(cursor.fetchall())


def _insert(answers: dict[int, Answer]) -> dict[int, tuple[str, float | None]]:
    """Returns the response and RT that the database now holds for each trial."""
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    held: dict[int, tuple[str, float | None]] = {}
    batch = list(answers.values())
    with connection.cursor() as cursor:
        for start in range(0, len(batch), ROWS_PER_STATEMENT):
            some = batch[start : start + ROWS_PER_STATEMENT]
            values = [
                value
                for answer in some
                for value in (
                    answer.trial,
                    answer.response,
                    answer.rt_ms,
                    now,
                    answer.evidence.model_dump_json(exclude_defaults=True),
                )
            ]
            cursor.execute(
                f"INSERT INTO {Response._meta.db_table} (id, response, rt_ms, received_at, evidence) "
                f"VALUES {','.join(['(%s,%s,%s,%s,%s)'] * len(some))} ON CONFLICT (id) DO NOTHING RETURNING id",
                values,
            )
            held |= {pk: (answers[pk].response, answers[pk].rt_ms) for (pk,) in cursor.fetchall()}
            if repeated := [answer.trial for answer in some if answer.trial not in held]:
                earlier = Response.objects.filter(pk__in=repeated).values_list("pk", "response", "rt_ms")
                held |= {pk: (response, rt_ms) for pk, response, rt_ms in earlier}
    return held
