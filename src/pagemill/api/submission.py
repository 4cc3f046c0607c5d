"""POST /v1/jobs: a job by reference or by upload."""

from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from python_multipart.multipart import parse_options_header

from pagemill.api import body
from pagemill.api.dependencies import WRITE, Dependencies, Deps, reply
from pagemill.api.jobs import Wait, awaited_status
from pagemill.api.problems import documented
from pagemill.api.upload import UploadForm
from pagemill.db import submissions
from pagemill.db.submissions import Accepted
from pagemill.errors import UsageError
from pagemill.jobs.submit import check_backlog, submit_remote
from pagemill.reports import JobStatus

router = APIRouter(prefix="/v1", tags=["jobs"], dependencies=[WRITE])

_FORM = {
    "type": "object",
    "required": ["files"],
    "properties": {
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}, "minItems": 1},
        "job": {"type": "string", "description": "A job request as JSON; `sources` may be left out."},
    },
    "description": "The fields of a job request may also be sent one by one, as form fields.",
}
_CONTENT = {
    "application/json": {"schema": {"$ref": "#/components/schemas/JobRequest"}},
    "multipart/form-data": {"schema": _FORM},
}


@router.post(
    "/jobs",
    status_code=201,
    response_model=JobStatus,
    responses={200: {"model": JobStatus, "description": "The job that already had this idempotency key."}}
    | documented(404, 408, 409, 413, 429),
    openapi_extra={"requestBody": {"required": True, "content": _CONTENT}},
)
async def submit_job(
    request: Request,
    deps: Deps,
    wait: Wait = 0,
    idempotency_key: Annotated[str | None, Header(alias="Idempotency-Key", max_length=255)] = None,
) -> Response:
    """The job is durable before this answers."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    key = idempotency_key or None
    if kind.lower() == b"multipart/form-data":
        accepted = await _upload(request, deps, options.get(b"boundary", b""), key)
    else:
        fields = _with_key(await body.json_object(request), key)
        accepted = await run_in_threadpool(submit_remote, deps.store, deps.settings, fields)
    status = await awaited_status(request, deps, accepted.job_id, wait)
    return reply(status, 201 if accepted.is_new else 200, {"Location": f"/v1/jobs/{accepted.job_id}"})


def _with_key(fields: dict[str, Any], key: str | None) -> dict[str, Any]:
    if key is not None and fields.get("idempotency_key") not in (None, key):
        raise UsageError("The Idempotency-Key header and the request's idempotency_key differ. Send one.")
    return fields if key is None else fields | {"idempotency_key": key}


async def _upload(request: Request, deps: Dependencies, boundary: bytes, key: str | None) -> Accepted:
    store, settings = deps.store, deps.settings
    if not boundary:
        raise UsageError("The content type multipart/form-data lacks its boundary.")
    # Refuse before the files are sent, unless this may be the repeat of a request that was accepted.
    if key is None or not await run_in_threadpool(submissions.holder, store, key, None):
        await run_in_threadpool(check_backlog, store, settings)
    form, keep = UploadForm(store, settings, boundary), False
    advice = "Split it, name the files by reference, or have PAGEMILL_MAX_UPLOAD_MB raised."
    try:
        async for piece in body.pieces(request, settings.max_upload_mb << 20, advice):
            await run_in_threadpool(form.feed, piece)
        fields, received = form.finish()
        fields = _with_key(fields, key)
        accepted = await run_in_threadpool(submit_remote, store, settings, fields, received=received)
        keep = accepted.is_new
        return accepted
    finally:
        with anyio.CancelScope(shield=True):
            await run_in_threadpool(form.close, keep=keep)
