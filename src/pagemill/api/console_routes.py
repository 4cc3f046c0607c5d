"""The routes that the console adds to the API: search, review, and a page with its picture."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from pagemill.api.dependencies import READ, Deps, reply
from pagemill.api.documents import DocumentId
from pagemill.api.jobs import Limit
from pagemill.api.passwords import GivenPassword
from pagemill.api.problems import documented
from pagemill.db import listings, review
from pagemill.db.search import finder
from pagemill.reports import DocumentStatus, PageStatus, Report
from pagemill.results import Box
from pagemill.search_reports import HitList

router = APIRouter(prefix="/v1", tags=["console"], dependencies=[READ])

# A list of hits asks for many pictures at once. They must leave the common threads to the quick requests.
_PICTURES = anyio.CapacityLimiter(2)

PageNumber = Annotated[int, Path(ge=1, lt=10**9)]
Tolerant = Annotated[bool, Query(description="Also match the usual misreadings. Exact hits come first.")]


class Access(Report):
    may_write: bool
    profile: str = Field(description="The server's `profile` setting.")


class ConcernList(Report):
    items: list[review.Concern]
    next: str | None


class PageView(Report):
    document: DocumentStatus
    page: PageStatus
    neighbours: review.Neighbours
    marked: list[Box] = Field(description="The boxes of the words that match `q`.")


@router.get("/access", response_model=Access)
async def get_access(deps: Deps, may_write: Annotated[bool, READ]) -> Response:
    """What the key that was sent may do."""
    return reply(Access(may_write=may_write, profile=deps.settings.profile))


@router.get("/search", response_model=HitList, responses=documented(404))
def search(
    deps: Deps,
    q: Annotated[
        str,
        Query(description="Words that must all be on a page. Quotes make a phrase, and a final * a prefix."),
    ],
    job: str | None = None,
    tolerant: Tolerant = False,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    cursor: Annotated[str | None, Query(pattern=finder.CURSOR)] = None,
) -> Response:
    """Pages that match, whatever their case and accents. Pass an answer's `next` as `cursor` for more."""
    indexing = deps.settings.search_index
    found = finder.search(
        deps.store, q, job_id=job or None, limit=limit, after=cursor, indexing=indexing, tolerant=tolerant
    )
    return reply(
        HitList(hits=list(found.hits), next=found.next, unindexed=found.unindexed, indexing=indexing)
    )


@router.get("/jobs/{job_id}/review", response_model=ConcernList, responses=documented(404))
def list_concerns(
    deps: Deps,
    job_id: str,
    limit: Limit = 100,
    cursor: Annotated[str, Query(pattern="^[0-9]{1,15}-[0-9]{1,9}$")] = "0-0",
) -> Response:
    """The job's failed pages and refused files, and its flagged pages that nobody has checked."""
    document_id, number = map(int, cursor.split("-"))
    found = review.concerns(deps.store, job_id, (document_id, number), limit + 1)
    following = f"{found[-2].document_id}-{found[-2].page or 0}" if len(found) > limit else None
    return reply(ConcernList(items=found[:limit], next=following))


@router.get("/documents/{document_id}/pages/{number}", response_model=PageView, responses=documented(404))
def view_page(
    deps: Deps, document_id: DocumentId, number: PageNumber, q: str = "", tolerant: Tolerant = False
) -> Response:
    """One page, or the next after it if the job left it out."""
    document = listings.document_status(*listings.document(deps.store, document_id))
    around = review.neighbours(deps.store, document_id, number)
    (page,) = listings.page_statuses(deps.store, document_id, around.number - 1, 1)
    marked = finder.marked_boxes(deps.store, q, document_id, around.number, tolerant=tolerant)
    return reply(PageView(document=document, page=page, neighbours=around, marked=list(marked)))


@router.get(
    "/documents/{document_id}/pages/{number}/image",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}} | documented(404, 409),
)
async def get_page_image(
    deps: Deps,
    document_id: DocumentId,
    number: PageNumber,
    password: GivenPassword,
    size: Annotated[int, Query(ge=16, le=8000, description="The most pixels on the longer side.")] = 2000,
) -> Response:
    """The page as a viewer shows it, made from the original file."""
    jpeg = await anyio.to_thread.run_sync(
        deps.renderer.page_image, document_id, number, size, password, limiter=_PICTURES
    )
    return Response(jpeg, media_type="image/jpeg")
