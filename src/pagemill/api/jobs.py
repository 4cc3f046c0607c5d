"""Listing, following and controlling jobs."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from pagemill.api import body
from pagemill.api.dependencies import READ, WRITE, Dependencies, Deps, reply
from pagemill.api.problems import documented
from pagemill.db import control, jobs
from pagemill.errors import NotFoundError, StoreUnavailableError, UsageError, describe_invalid
from pagemill.jobs.control import delete
from pagemill.jobs.languages import check_workers
from pagemill.jobs.status import job_status, problems
from pagemill.profiles import ProfileName, Structure
from pagemill.reports import JobList, JobStatus
from pagemill.request import Languages, Password, RecogniserName, check_sizes

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], dependencies=[READ], responses=documented(404))

_POLL_SECONDS = 0.25
# Proxies close a stream that stays silent.
_KEEP_ALIVE_SECONDS = 15

Wait = Annotated[float, Query(ge=0, le=600, description="Answer when the job ends, or after these seconds.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Retry(BaseModel):
    """Without `flagged`, the failed pages and files are tried again, and a cancelled job goes on."""

    model_config = ConfigDict(extra="forbid")

    flagged: bool = False
    profile: ProfileName | None = None
    structure: Structure | None = None
    recogniser: RecogniserName | None = None
    language: Languages | None = None
    password: Password | None = None

    _check_sizes = model_validator(mode="before")(check_sizes)


def _status(deps: Dependencies, job_id: str) -> JobStatus:
    return job_status(deps.store, deps.settings.lease_seconds, jobs.get(deps.store, job_id))


async def awaited_status(request: Request, deps: Dependencies, job_id: str, seconds: float) -> JobStatus:
    """Waiting holds no thread and no connection to the store."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and not deps.stop.is_set():
        if (
            await run_in_threadpool(jobs.get, deps.store, job_id)
        ).is_final or await request.is_disconnected():
            break
        await anyio.sleep(min(left, _POLL_SECONDS))
    return await run_in_threadpool(_status, deps, job_id)


@router.get("", response_model=JobList)
def list_jobs(
    deps: Deps,
    limit: Limit = 100,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,12}\.[0-9]{1,20}-[0-9a-f]{1,32}$")] = None,
    open_only: Annotated[bool, Query(alias="open", description="Only jobs that have not ended.")] = False,
    with_problems: Annotated[bool, Query(alias="problems", description="Fill in `problems`.")] = False,
) -> Response:
    """The newest first. Pass an answer's `next` as `cursor` for the following ones."""
    at, _, job_id = (cursor or "").partition("-")
    found = jobs.recent(
        deps.store, limit + 1, open_only=open_only, before=(float(at), job_id) if at else None
    )
    following = f"{found[-2].created_at!r}-{found[-2].id}" if len(found) > limit else None
    items = [
        job.status(problems(deps.store, deps.settings.lease_seconds, job) if with_problems else ())
        for job in found[:limit]
    ]
    return reply(JobList(items=items, next=following))


@router.get("/{job_id}", response_model=JobStatus)
async def get_job(request: Request, deps: Deps, job_id: str, wait: Wait = 0) -> Response:
    return reply(await awaited_status(request, deps, job_id, wait))


@router.get(
    "/{job_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def follow_job(deps: Deps, job_id: str) -> Response:
    """Server-sent events with the job as their data: `progress` at each change, and `finished` last."""
    first = await run_in_threadpool(_status, deps, job_id)
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(_events(deps, first), headers=headers, media_type="text/event-stream")


async def _events(deps: Dependencies, status: JobStatus) -> AsyncIterator[str]:
    sent, sent_at = None, time.monotonic()
    while not deps.stop.is_set():
        if status != sent:
            yield f"event: {'finished' if status.is_final else 'progress'}\ndata: {status.to_text()}\n\n"
            sent, sent_at = status, time.monotonic()
        elif time.monotonic() - sent_at > _KEEP_ALIVE_SECONDS:
            yield ": waiting\n\n"
            sent_at = time.monotonic()
        if status.is_final:
            return
        await anyio.sleep(2 * _POLL_SECONDS)
        try:
            status = await run_in_threadpool(_status, deps, status.id)
        except NotFoundError:
            yield "event: deleted\ndata: {}\n\n"
            return
        except StoreUnavailableError:
            continue


@router.post("/{job_id}/pause", dependencies=[WRITE], response_model=JobStatus, responses=documented(409))
def pause_job(deps: Deps, job_id: str) -> Response:
    """Start no further page. Pages in flight finish."""
    control.pause(deps.store, job_id)
    return reply(_status(deps, job_id))


@router.post("/{job_id}/resume", dependencies=[WRITE], response_model=JobStatus, responses=documented(409))
def resume_job(deps: Deps, job_id: str) -> Response:
    control.resume(deps.store, job_id)
    return reply(_status(deps, job_id))


@router.post("/{job_id}/cancel", dependencies=[WRITE], response_model=JobStatus, responses=documented(409))
def cancel_job(deps: Deps, job_id: str) -> Response:
    """End the job now. Finished pages keep their results."""
    control.cancel(deps.store, job_id)
    return reply(_status(deps, job_id))


@router.post(
    "/{job_id}/retry",
    dependencies=[WRITE],
    response_model=JobStatus,
    responses=documented(408, 413),
    openapi_extra={
        "requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Retry"}}}}
    },
)
async def retry_job(request: Request, deps: Deps, job_id: str) -> Response:
    # Read here, since FastAPI would read a declared body of any size before the key is checked.
    try:
        asked = Retry.model_validate(await body.json_object(request))
    except ValidationError as error:
        raise UsageError(f"Bad request: {describe_invalid(error)}") from None
    if asked.language:
        await run_in_threadpool(_check_language, deps, job_id, asked)
    await run_in_threadpool(
        control.retry,
        deps.store,
        job_id,
        flagged=asked.flagged,
        profile=asked.profile or ("accurate" if asked.flagged else None),
        structure=asked.structure,
        recogniser=asked.recogniser,
        language=asked.language,
        password=asked.password.get_secret_value() if asked.password else None,
        precision=deps.settings.precision,
    )
    return reply(await run_in_threadpool(_status, deps, job_id))


def _check_language(deps: Deps, job_id: str, asked: Retry) -> None:
    request = jobs.get(deps.store, job_id).request
    changes = {"language": asked.language, "recogniser": asked.recogniser or request.recogniser}
    check_workers(deps.store, deps.settings, request.model_copy(update=changes))


@router.delete("/{job_id}", dependencies=[WRITE], status_code=204, responses=documented(409))
def delete_job(
    deps: Deps,
    job_id: str,
    discard_corrections: Annotated[
        bool, Query(description="Even if it has corrected or checked pages.")
    ] = False,
) -> None:
    """Remove the job, its uploads and the results that no other job shares. Its output files stay."""
    delete(deps.store, deps.settings, job_id, discard_corrections=discard_corrections)
