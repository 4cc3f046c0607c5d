"""The store's recognisers, and training one from a job's corrected and checked pages."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from pagemill.api import body
from pagemill.api.dependencies import READ, WRITE, Dependencies, Deps, reply
from pagemill.api.problems import documented
from pagemill.db import recognisers, trainings
from pagemill.errors import StoreUnavailableError
from pagemill.processes import targets
from pagemill.processes.sandbox import ChildFailedError, Sandbox
from pagemill.recogniser_reports import RecogniserList, TrainingRequest, TrainingStatus

router = APIRouter(prefix="/v1", tags=["recognisers"], dependencies=[READ])

_BODY = {"application/json": {"schema": {"$ref": "#/components/schemas/TrainingRequest"}}}


@router.get("/recognisers", response_model=RecogniserList)
def list_recognisers(deps: Deps) -> Response:
    """Every version of each. A job's `recogniser` is a name, for the newest version, or NAME@VERSION."""
    return reply(RecogniserList(items=recognisers.listing(deps.store)))


@router.post(
    "/jobs/{job_id}/training",
    dependencies=[WRITE],
    status_code=202,
    response_model=TrainingStatus,
    responses=documented(404, 408, 409, 413),
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def start_training(request: Request, deps: Deps, job_id: str) -> Response:
    """Train a recogniser on the job's corrected and checked pages, in the background. One runs at a time."""
    asked = TrainingRequest.parse(
        await body.json_object(request, "training request", "Send only its fields.")
    )
    seconds = deps.settings.lease_seconds
    training_id = await run_in_threadpool(trainings.start, deps.store, job_id, asked.name, seconds)
    threading.Thread(target=_supervise, args=(deps, training_id, job_id, asked), daemon=True).start()
    return reply(await run_in_threadpool(trainings.latest, deps.store, job_id), 202)


@router.get("/jobs/{job_id}/training", response_model=TrainingStatus, responses=documented(404))
def get_training(deps: Deps, job_id: str) -> Response:
    """The progress or the outcome of the job's latest training."""
    return reply(trainings.latest(deps.store, job_id))


def _supervise(deps: Dependencies, training_id: str, job_id: str, asked: TrainingRequest) -> None:
    """The child records its own outcome. This keeps its lease, and records an end that it cannot."""
    seconds = deps.settings.lease_seconds
    with ThreadPoolExecutor(1) as thread, closing(Sandbox(targets.TRAINER, deps.settings)) as sandbox:
        call = thread.submit(sandbox.call, (training_id, job_id, asked))
        while wait([call], min(1, seconds / 3)).not_done and not deps.stop.is_set():
            with suppress(StoreUnavailableError):
                trainings.renew(deps.store, training_id, seconds)
    with suppress(StoreUnavailableError):
        if isinstance(error := call.exception(), ChildFailedError):
            trainings.fail(deps.store, training_id, f"The training failed: {error.message}.")
        elif error:
            trainings.fail(deps.store, training_id)
