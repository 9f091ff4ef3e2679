"""What the audit log keeps of a request and its reply."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus
from urllib import parse

from fastapi import Request, Response
from pydantic import TypeAdapter, ValidationError

from penstock.app.context import Visit
from penstock.app.problems import MEDIA_TYPE, FieldError, ProblemDetails
from penstock.config.problems import hide_keys
from penstock.wording import capitalised

_NAMED_ERRORS = 3
_OF_BAD_VALUES = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_FLAG = TypeAdapter(bool)


def record(request: Request, visit: Visit, response: Response, options: Collection[str]) -> None:
    """`options` are the query parameters that the route takes."""
    # Without the query, or a token or key that was given in place of a name.
    names = {k: parse.quote(hide_keys(v), safe="") for k, v in request.path_params.items()}
    action = f"{request.method} {request.scope['route'].path_format.format(**names)}"
    actor, services, status = str(visit.caller or "nobody"), visit.services, response.status_code
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        services.throttled.add(actor, visit.client, action, visit.detail)
        return
    is_dry_run = False
    with suppress(ValidationError):
        is_dry_run = "dry_run" in options and _FLAG.validate_python(
            request.query_params.get("dry_run", False)
        )
    services.own_revisions.catch_up()
    reason = _reason_of(response)
    services.audit.record(actor, visit.client, action, status, visit.detail, reason, is_dry_run)


def _reason_of(response: Response) -> str | None:
    if response.media_type != MEDIA_TYPE:
        return None
    problem = ProblemDetails.model_validate(json.loads(bytes(response.body)))
    parts = [_in_words(error) for error in problem.errors[:_NAMED_ERRORS]] or [problem.detail]
    if problem.status in _OF_BAD_VALUES:  # a password may have been typed into the wrong box
        parts = [_QUOTED.sub("'...'", part) for part in parts]
    if (more := len(problem.errors) - _NAMED_ERRORS) > 0:
        parts.append(f"and {more} more")
    text = " ".join(f"{capitalised(part).removesuffix('.')}." for part in parts)
    return hide_keys(text.replace("`", "")).encode(errors="replace").decode()


def _in_words(error: FieldError) -> str:
    """With the field's own name, and not its path. An unknown field's could be anything."""
    names = re.findall(r"[a-z_]\w*", error.field)
    if "known field" in error.detail:
        return "the request has an unknown field"
    return f"{names[-1].replace('_', ' ')}: {error.detail}" if names else error.detail
