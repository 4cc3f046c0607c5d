"""Every error is answered with problem details (RFC 9457)."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pagemill.db.revisions import StaleRevisionError
from pagemill.errors import DocumentError, PagemillError, describe_invalid, shorten
from pagemill.reports import Report
from pagemill.review_reports import PageContent

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_MAX_DETAIL = 1000

_STATUSES = {
    "not_allowed": 403,
    "not_found": 404,
    "conflict": 409,
    "stale_revision": 409,
    "has_corrections": 409,
    "too_large": 413,
    "language_not_installed": 422,
    "invalid_request": 422,
    "backlog_full": 429,
    "unavailable": 503,
}


class Problem(Report):
    """An error. `detail` says what failed and what to do."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str = Field(description="The same for every error of a kind, such as `not_allowed`.")
    current: PageContent | None = Field(default=None, description="Only with `stale_revision`.")


def problem(
    status: int,
    detail: str,
    code: str = "",
    headers: Mapping[str, str] | None = None,
    current: PageContent | None = None,
) -> Response:
    known = HTTPStatus(status)
    code = code or next((name for name, number in _STATUSES.items() if number == status), known.name.lower())
    found = Problem(
        title=known.phrase, status=status, detail=shorten(detail, _MAX_DETAIL), code=code, current=current
    )
    body = json.dumps(found.model_dump(exclude=None if current else {"current"}))
    later = {"Retry-After": "5"} if status in (429, 503) else {}
    return Response(body, status, later | dict(headers or {}), MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).name, "content": content} for status in statuses}


def _answer(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case RequestValidationError():
            return problem(422, f"Bad request: {describe_invalid(error)}")  # type: ignore[arg-type]
        case ClientDisconnect():
            return problem(400, "The connection closed before the request had ended.")
        case DocumentError():
            return problem(
                {"no_such_page": 404, "stopping": 503}.get(error.code, 409), error.message, error.code
            )
        case StaleRevisionError():
            return problem(409, str(error), error.code, current=error.current)
        case PagemillError():
            code = error.code
            if code == "unavailable":
                log.warning("%s", error)
            return problem(_STATUSES[code], str(error), code)
        case OSError():
            log.warning("Storage failed during %s %s: %s", request.method, request.url.path, error)
            return problem(503, f"Storage failed: {error.strerror or error}. Try again later.")
    return problem(500, "pagemill failed unexpectedly. The server's log has the reason.")


def install(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, ClientDisconnect, PagemillError, OSError, Exception):
        app.add_exception_handler(kind, _answer)
