"""Choosing pages to review, and how well a job was read."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from pagemill.api.dependencies import READ, Deps, reply
from pagemill.api.jobs import Limit
from pagemill.api.problems import documented
from pagemill.db import confidences, jobs, review_list, rewrites
from pagemill.evaluation.checked_pages import evaluate_job
from pagemill.evaluation.evaluator import Evaluator
from pagemill.evaluation.normalisation import Normalisation
from pagemill.evaluation_reports import Evaluation
from pagemill.review_reports import JobQuality, ReviewList, ReviewSample

router = APIRouter(prefix="/v1", tags=["review"], dependencies=[READ], responses=documented(404))


@router.get("/review", response_model=ReviewList)
def list_worst_pages(
    deps: Deps,
    job: str | None = None,
    show: Literal["unchecked", "checked", "all"] = "unchecked",
    flagged: Annotated[bool, Query(description="Only pages with a flag.")] = False,
    limit: Limit = 100,
    cursor: Annotated[str | None, Query(pattern=review_list.CURSOR)] = None,
) -> Response:
    """Pages with words, of every job or of one, the least confident first."""
    checked = None if show == "all" else show == "checked"
    return reply(
        review_list.worst_first(
            deps.store, job_id=job or None, checked=checked, flagged_only=flagged, after=cursor, limit=limit
        )
    )


@router.get("/jobs/{job_id}/sample", response_model=ReviewSample)
def sample_pages(
    deps: Deps, job_id: str, size: Limit = 20, seed: Annotated[int, Query(ge=0, lt=10**9)] = 0
) -> Response:
    """Random pages to check. The same seed gives the same pages, and a larger `size` adds to them."""
    return reply(review_list.sample(deps.store, job_id, size, seed))


@router.get("/jobs/{job_id}/evaluation", response_model=Evaluation)
def get_evaluation(deps: Deps, job_id: str, normalise: bool = True, ignore_case: bool = False) -> Response:
    """The machine's reading of the checked pages, scored against their current text."""
    evaluator = Evaluator(Normalisation(normalise, ignore_case))
    evaluate_job(deps.store, job_id, evaluator)
    return reply(evaluator.report())


@router.get("/jobs/{job_id}/quality", response_model=JobQuality)
def get_quality(deps: Deps, job_id: str) -> Response:
    counts = jobs.get(deps.store, job_id).pages
    mean = confidences.job_confidence(deps.store, job_id)
    pending, problems = rewrites.pending(deps.store, job_id)
    return reply(
        JobQuality(
            **vars(mean),
            corrected=counts.corrected,
            checked=counts.checked,
            outputs_pending=pending,
            problems=problems,
        )
    )
