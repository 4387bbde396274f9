"""What a participant does next. It follows from what the server holds, so a reload resumes exactly."""

import re
from datetime import timedelta
from typing import Annotated, Any

from django.utils import timezone
from pydantic import Field

from experiments.studies import pool
from experiments.studies.adaptive import staircase
from experiments.studies.answers import Report, Text
from experiments.studies.endings import UNFINISHED, end
from experiments.studies.models import Session
from experiments.studies.participation import tokens
from experiments.studies.participation.refusal import Refusal
from experiments.studies.participation.screens import PRESENTATION_KEYS, Storyboard
from experiments.studies.performance import Sheet, Stage
from experiments.studies.recruiters.exits import return_url

Status = Session.Status
Step = dict[str, Any]
REMIND_AFTER = timedelta(minutes=5)
MAX_PROBLEMS = 20


def next_step(session: Session) -> Step:
    """Completes the session if the server holds every trial. Only then does a step carry the code."""
    with pool.locked(session.study):
        session.reload()
        sheet = Sheet(session)
        if session.status in UNFINISHED:
            _note_presence(sheet)
        return step_from(sheet)


def step_from(sheet: Sheet) -> Step:
    """The caller holds the study's lock."""
    session, usual_words = sheet.session, sheet.session.study.task.words
    step = _work(sheet) if session.status in UNFINISHED else None
    own_words = {key: text for key, text in session.task.words.items() if text != usual_words[key]}
    return (step or end_step(session)) | {"token": tokens.issue(session), "wording": own_words}


def _work(sheet: Sheet) -> Step | None:
    session, task = sheet.session, sheet.session.task
    if task.questions and session.questionnaire is None:
        return {"step": "questions", "questions": [question.model_dump() for question in task.questions]}
    if isinstance(stage := sheet.stage(), Stage):
        return _trials_step(sheet, stage.indices) | {"step": stage.name, "again": stage.again}
    end(sheet, stage)
    return None


def _note_presence(sheet: Sheet) -> None:
    session = sheet.session
    if session.status == Status.DROPPED_OUT:
        session.status, session.late = Status.ACTIVE, True
        pool.reclaim(session, sheet.trials)
    session.seen_at = timezone.now()
    session.save(update_fields=["status", "late", "seen_at"])


def _trials_step(sheet: Sheet, stage: list[int]) -> Step:
    session, task = sheet.session, sheet.session.task
    if stage == sheet.main:
        staircase.climb(sheet)
    upcoming = [] if stage == sheet.main else sheet.main[: task.block_size]
    ready = sheet.trials[: min((upcoming or stage)[-1] + 1, staircase.decided(sheet))]
    storyboard = Storyboard(session, ready)
    to_do = sheet.unanswered(stage)
    answered_at = session.responses.values_list("received_at", flat=True).last() if sheet.outcomes else None
    return {
        "trials": [storyboard.for_browser(index) for index in to_do if index < len(ready)],
        "upcoming": [number for index in upcoming if index < len(ready) for number in storyboard.numbers_of(index)],
        "done": len(stage) - len(to_do),
        "total": len(stage),
        "resumed": bool(sheet.outcomes) and len(to_do) < len(stage),
        "instruct": answered_at is None or timezone.now() - answered_at > REMIND_AFTER,
        "pictures": tokens.issue(session, "pictures"),
        "settings": {key: getattr(task, key) for key in PRESENTATION_KEYS},
    }


def end_step(session: Session) -> Step:
    step: Step = {"step": "end", "status": session.status}
    if session.preview:
        return step | {"code": "PREVIEW", "url": None}
    exit = session.exit or session.status
    return step | {"code": session.study.codes[exit], "url": return_url(session, exit)}


class Questionnaire(Report):
    answers: Annotated[dict[Text, Text], Field(max_length=50)]


def answer_questions(session: Session, given: Questionnaire) -> None:
    questions = {question.name: question for question in session.task.questions}
    if unknown := given.answers.keys() - questions.keys():
        raise Refusal(422, f"there is no question {unknown.pop()!r:.80}")
    for name, question in questions.items():
        answer = given.answers.get(name, "").strip()
        if (question.required and not answer) or (
            answer and question.choices and answer not in map(str.strip, question.choices)
        ):
            raise Refusal(422, f"the question {name!r} needs a valid answer")
    unanswered = Session.objects.filter(pk=session.pk, status__in=UNFINISHED, questionnaire__isnull=True)
    unanswered.update(questionnaire=given.answers)


class Problem(Report):
    text: Text
    picture: Annotated[int, Field(ge=0)] | None = None


def report_problem(session: Session, problem: Problem) -> None:
    # Viewers read these, and an error may quote the page's address.
    text = re.sub(r"\?\S*", "", problem.text)
    if problem.picture is not None:
        text += f": {Storyboard(session, session.trials()).name_of(problem.picture)}"
    with pool.locked(session.study):
        session.reload()
        if session.status in UNFINISHED and text not in session.problems and len(session.problems) < MAX_PROBLEMS:
            session.problems.append(text)
            session.save(update_fields=["problems"])
