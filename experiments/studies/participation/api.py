"""The routes that participants' browsers call. They bypass Django's request handling, for speed."""

import asyncio
import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, TypeVar

from django.db import DatabaseError, InterfaceError
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from experiments.datasets.sections import describe
from experiments.hosting.outages import StorageUnavailable
from experiments.hosting.rates import Allowance
from experiments.studies import endings
from experiments.studies.answers import Report
from experiments.studies.models import Session
from experiments.studies.participation import steps
from experiments.studies.participation.entry import Arrival, enter
from experiments.studies.participation.ingest import parse_submission
from experiments.studies.participation.limits import Limits, TooOften
from experiments.studies.participation.pictures import png_of, recipes_of
from experiments.studies.participation.refusal import Refusal
from experiments.studies.participation.tokens import Bearer, bearer_of, session_of
from experiments.studies.participation.vouching import pass_for, signed_study
from experiments.studies.participation.writer import Writer

MAX_BODY_BYTES = 256_000
REMEMBERED_SESSIONS = 5000
# More threads would take the interpreter from the one that stores answers.
PAINTERS = 2
ReportT = TypeVar("ReportT", bound=Report)
logger = logging.getLogger(__name__)
_complaints = Allowance(burst=1, per_s=0.1)


class Leaving(Report):
    reason: Literal["quit", "technical", "withdrawn"]


def _reply(content: Any, status: int = 200) -> Response:
    # The header lets a browser tell our refusals, which are final, from a proxy's, which may pass.
    return Response(to_json(content), status, {"x-fechner": "1"}, media_type="application/json")


async def _body(request: Request) -> Any:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise Refusal(413, f"a request holds at most {MAX_BODY_BYTES:,} bytes")
    try:
        # This parser lets NaN and broken characters through, so that they fail only their own answer.
        return json.loads(body)
    except (ValueError, RecursionError):
        raise Refusal(400, "the body is not JSON") from None


async def _report(request: Request, schema: type[ReportT]) -> ReportT:
    try:
        return schema.model_validate(await _body(request))
    except ValidationError as error:
        raise Refusal(422, describe(error)) from None


def _leave(session: Session, leaving: Leaving) -> None:
    if leaving.reason == "withdrawn":
        endings.withdraw(session)
    else:
        endings.leave(session, Session.Status(leaving.reason))


def participant_routes(writer: Writer) -> list[Route]:
    painters = ThreadPoolExecutor(PAINTERS, "pictures")
    known_recipes: dict[Bearer, tuple[str, ...]] = {}
    limits = Limits()

    def bearer_in(request: Request) -> Bearer:
        return limits.of_session(bearer_of(request.headers.get("authorization", "").removeprefix("Bearer ")))

    async def answers(request: Request) -> Response:
        submission = parse_submission(bearer_in(request), await _body(request))
        await writer.commit(submission)
        status = submission.rejected[0]["status"] if submission.rejected else 200
        return _reply(
            {"stored": submission.stored, "rejected": submission.rejected, "feedback": submission.feedback}, status
        )

    async def arrive(request: Request) -> Response:
        network = limits.of_address(request)
        arrival, admission = await _report(request, Arrival), None
        if arrival.prolific_token and (signed := await writer.call(signed_study, arrival.study)):
            # Not on the database's thread, since it may wait for Prolific.
            admission = await asyncio.to_thread(pass_for, *signed, arrival.participant, arrival.prolific_token)
            arrival.admission = admission or arrival.admission
        step = await writer.call(lambda: enter(arrival, on_newcomer=partial(limits.of_newcomers, network)))
        return _reply(step | ({"admission": admission} if admission else {}))

    async def advance(request: Request) -> Response:
        bearer = bearer_in(request)
        return _reply(await writer.call(lambda: steps.next_step(session_of(bearer))))

    def telling(path: str, schema: type[ReportT], act: Callable[[Session, ReportT], None]) -> Route:
        async def endpoint(request: Request) -> Response:
            bearer, report = bearer_in(request), await _report(request, schema)
            await writer.call(lambda: act(session_of(bearer), report))
            return _reply({})

        return Route(path, endpoint, methods=["POST"])

    async def picture(request: Request) -> Response:
        bearer = limits.of_session(bearer_of(request.path_params["token"], "pictures"))
        # Remembered here, so that thousands of pictures do not queue for the database thread.
        number = request.path_params["number"]
        if number >= len(recipes := known_recipes.get(bearer, ())):  # a staircase adds more as it goes
            recipes = known_recipes[bearer] = await writer.call(recipes_of, bearer)
            if len(known_recipes) > REMEMBERED_SESSIONS:
                del known_recipes[next(iter(known_recipes))]
        if number >= len(recipes):
            raise Refusal(404, "this session has no such picture")
        png = await asyncio.get_running_loop().run_in_executor(painters, png_of, recipes[number])
        return Response(png, media_type="image/png", headers={"cache-control": "private, max-age=86400, immutable"})

    return [
        Route("/api/participant/answers", answers, methods=["POST"]),
        Route("/api/participant/pictures/{token}/{number:int}", picture),
        Route("/api/participant/enter", arrive, methods=["POST"]),
        Route("/api/participant/next", advance, methods=["POST"]),
        telling("/api/participant/questionnaire", steps.Questionnaire, steps.answer_questions),
        telling("/api/participant/problem", steps.Problem, steps.report_problem),
        telling("/api/participant/leave", Leaving, _leave),
    ]


async def _refused(request: Request, refusal: Any) -> Response:
    return _reply({"error": refusal.reason}, refusal.status)


async def _unavailable(request: Request, error: Exception) -> Response:
    if _complaints.take(type(error).__name__):
        logger.error("Participants' requests are failing, and their browsers will repeat them: %s", error)
    return _reply({"error": "the database or the files are unavailable; try again"}, 503)


async def _too_often(request: Request, error: Exception) -> Response:
    """Without our header, so that a browser takes it for passing, and tries again."""
    return Response(to_json({"error": str(error)}), 429, {"retry-after": "5"}, media_type="application/json")


async def _gone(request: Request, error: Exception) -> Response:
    return _reply({"error": "the request was cut off"}, 400)


ERROR_HANDLERS: dict[Any, Any] = {Refusal: _refused, TooOften: _too_often, ClientDisconnect: _gone}
ERROR_HANDLERS |= dict.fromkeys([DatabaseError, InterfaceError, StorageUnavailable], _unavailable)
