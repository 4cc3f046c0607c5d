"""Correcting a page: its content, edits, undo, history, and the mark that it is checked."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from pagemill.api import body
from pagemill.api.console_routes import PageNumber
from pagemill.api.dependencies import READ, WRITE, Deps, reply
from pagemill.api.documents import DocumentId
from pagemill.api.jobs import Limit
from pagemill.api.problems import documented
from pagemill.db import revisions
from pagemill.edits import Correction, PageChange, Undo
from pagemill.review_reports import PageContent, RevisionList

router = APIRouter(
    prefix="/v1/documents/{document_id}/pages/{number}",
    tags=["corrections"],
    dependencies=[READ],
    responses=documented(404, 409),
)
BODIES = Correction, Undo, PageChange


def _writing(shape: type[PageChange]) -> dict[str, Any]:
    """Routes read their own bodies, since FastAPI would read one of any size before the key is checked."""
    schema = {"$ref": f"#/components/schemas/{shape.__name__}"}
    return {
        "dependencies": [WRITE],
        "response_model": PageContent,
        "responses": documented(408, 413),
        "openapi_extra": {
            "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}
        },
    }


async def _fields(request: Request) -> dict[str, Any]:
    return await body.json_object(request, "correction", "Send fewer edits at a time.")


@router.get("/content", response_model=PageContent)
def get_content(
    deps: Deps,
    document_id: DocumentId,
    number: PageNumber,
    revision: Annotated[int | None, Query(ge=0, lt=10**9, description="0 is the machine's reading.")] = None,
) -> Response:
    """The page as it is now, or as an earlier revision had it."""
    return reply(revisions.content(deps.store, document_id, number, revision))


@router.get("/revisions", response_model=RevisionList)
def list_revisions(
    deps: Deps,
    document_id: DocumentId,
    number: PageNumber,
    limit: Limit = 100,
    cursor: Annotated[str | None, Query(pattern="^[0-9]{1,9}$")] = None,
) -> Response:
    """The newest first. Pass an answer's `next` as `cursor` for the earlier ones."""
    found = revisions.history(deps.store, document_id, number, int(cursor) if cursor else None, limit + 1)
    return reply(
        RevisionList(items=found[:limit], next=str(found[-2].number) if len(found) > limit else None)
    )


@router.post("/revisions", **_writing(Correction))
async def correct_page(request: Request, deps: Deps, document_id: DocumentId, number: PageNumber) -> Response:
    """If the page is no longer at `expected_revision`: 409, with the code `stale_revision` and `current`."""
    asked = Correction.parse(await _fields(request))
    return reply(await run_in_threadpool(revisions.correct, deps.store, document_id, number, asked))


@router.post("/undo", **_writing(Undo))
async def undo_revision(
    request: Request, deps: Deps, document_id: DocumentId, number: PageNumber
) -> Response:
    """Add a revision with an earlier content. None is ever removed."""
    asked = Undo.parse(await _fields(request))
    return reply(await run_in_threadpool(revisions.undo, deps.store, document_id, number, asked))


@router.put("/check", **_writing(PageChange))
async def mark_checked(request: Request, deps: Deps, document_id: DocumentId, number: PageNumber) -> Response:
    """Say that a person has compared the whole page with its scan."""
    asked = PageChange.parse(await _fields(request))
    return reply(await run_in_threadpool(revisions.mark_checked, deps.store, document_id, number, asked))


@router.delete("/check", dependencies=[WRITE], response_model=PageContent)
def unmark_checked(deps: Deps, document_id: DocumentId, number: PageNumber) -> Response:
    return reply(revisions.unmark_checked(deps.store, document_id, number))
