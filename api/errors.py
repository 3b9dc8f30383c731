"""Every error as JSON that names the field and the cause; for a browser, as a page."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from patency.api.pages.responses import page
from patency.errors import ConflictError, InvalidInputError, NotFoundError, Problem, SetupError
from patency.logs import first_line
from patency.replies import View
from patency.schema import invalid_input
from patency.storage.database import OUTAGES

logger = logging.getLogger("patency.api")

_MEANINGS = {
    401: "No valid token was sent.",
    404: "This project has no such study or trial.",
    409: "The request contradicts what has already happened.",
    413: "The body is too large.",
    422: "The request is invalid. Nothing was changed.",
    503: "The database is unavailable. It is safe to try again.",
}


class FieldProblem(View):
    field: str
    message: str


class Error(View):
    detail: str
    """The cause, in words."""
    problems: list[FieldProblem]
    """For invalid input, what is wrong with each field."""


_Reply = tuple[int, Error, Mapping[str, str] | None]


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": _MEANINGS[status]} for status in statuses}


def install(app: FastAPI) -> None:
    ours = (InvalidInputError, NotFoundError, ConflictError, SetupError)
    for kind in (*ours, RequestValidationError, HTTPException, ClientDisconnect, *OUTAGES):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> Response:
    status, body, headers = _describe(error)
    if request.headers.get("accept", "").startswith("text/html") and status >= 400:
        return page("error.html", status, code=status, detail=body.detail)
    return JSONResponse(body.model_dump(), status, headers)


def _describe(error: Exception) -> _Reply:
    if isinstance(error, RequestValidationError):
        # Drop the leading "body" or "query", unless that is all there is to say.
        error = invalid_input(e | {"loc": e["loc"][1:] or e["loc"]} for e in error.errors())
    match error:
        case InvalidInputError():
            return _reply(422, str(error), error.problems)
        case NotFoundError():
            return _reply(404, str(error))
        case ConflictError():
            return _reply(409, str(error))
        case SetupError():
            logger.error("%s", error)
            return _reply(500, "the service's database is damaged; see its log")
        case HTTPException():
            return _reply(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return _reply(400, "the client hung up before its request was read")
        case _:
            logger.error("the database is unavailable: %s", first_line(error))
            return _reply(503, "the database is unavailable", headers={"Retry-After": "2"})


def _reply(
    status: int,
    detail: str,
    problems: Sequence[Problem] = (),
    headers: Mapping[str, str] | None = None,
) -> _Reply:
    body = Error(detail=detail, problems=[FieldProblem(**each._asdict()) for each in problems])
    return status, body, headers
