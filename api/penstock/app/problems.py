"""The one shape of every error (RFC 9457)."""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException

from penstock.access.throttle import ThrottledError
from penstock.app.body import BodyError
from penstock.channel.client import AgentError
from penstock.config.load import cause_of
from penstock.config.problems import MAX_PROBLEMS, ConfigError, Problem, field_path
from penstock.errors import PenstockError, log_without_values
from penstock.views import View
from penstock.wording import for_page

MEDIA_TYPE = "application/problem+json"
_ADVICE = {
    404: "There is no such route; /api/v1/openapi.json lists them.",
    405: "This route does not take that method; /api/v1/openapi.json lists those that it does.",
}

log = logging.getLogger(__name__)


class FieldError(View):
    field: str = Field(
        description="As in `peers[2].allowed_ips[0]`, or a parameter; empty for the whole body."
    )
    pointer: str = Field(description="The same, as a JSON Pointer.")
    detail: str
    line: int | None = Field(default=None, description="In the body, or in a file that it held.")
    elsewhere: bool = Field(
        default=False,
        description="The field is not in the body: its path is from the top of the document.",
    )
    remark: str = Field(description="`detail` in the web UI's words, to show at the field.")
    message: str = Field(description="The same as a sentence, which says by name where it is.")


class ProblemDetails(View):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What is wrong, and what to do.")
    message: str = Field(description="The same in the web UI's words, with no paths of fields.")
    errors: list[FieldError]


def problem_response(
    error: Exception, with_lines: Callable[[list[Problem]], list[Problem]] = list
) -> Response:
    problems: list[Problem] = []
    headers = {"Cache-Control": "no-store"}
    if isinstance(error, RequestValidationError):
        error = ConfigError([_problem(detail) for detail in error.errors()[:MAX_PROBLEMS]])
    if isinstance(error, PenstockError):
        status, detail = error.status, str(error)
        if isinstance(error, ConfigError | AgentError) and error.problems:
            problems = with_lines(error.problems)
            detail = "\n".join(map(_in_words, problems))
        elif isinstance(error, ThrottledError):
            headers["Retry-After"] = str(error.seconds)
    elif isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        detail = _ADVICE.get(status, error.detail)
        headers |= error.headers or {}
        if isinstance(error, BodyError):
            problems = error.problems
        elif status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
    else:
        log_without_values(log, error)
        status, detail = HTTPStatus.INTERNAL_SERVER_ERROR, "The api failed; its log says where."
    errors = [
        FieldError(
            field=field_path(problem.location),
            pointer="#" + "".join(f"/{part}" for part in problem.location),
            detail=problem.cause,
            line=problem.line,
            elsewhere=problem.is_elsewhere,
            remark=problem.remark,
            message=problem.message,
        )
        for problem in problems
    ]
    message = "\n".join(error.message for error in errors) or for_page(detail)
    body = ProblemDetails(
        title=status.phrase, status=status, detail=detail, message=message, errors=errors
    )
    return Response(json.dumps(body.model_dump()), status, headers, MEDIA_TYPE)


def _in_words(problem: Problem) -> str:
    cause = f"The body {problem.cause}" if problem.lacks_subject else problem.cause
    return str(replace(problem, cause=cause))


def _problem(detail: Any) -> Problem:
    """A secret may have been typed where a field's name belongs."""
    source, *parts = detail["loc"]
    location = tuple(p if re.fullmatch(r"[\w-]{1,32}", str(p)) else "?" for p in parts)
    if source == "body" and not location and detail["type"] != "value_error":
        return Problem((), "must be a JSON object, with the fields that the schema gives")
    if detail["type"] == "extra_forbidden":
        return Problem(location, "is not a known field: check its spelling, or leave it out")
    return Problem(location, cause_of(detail))
