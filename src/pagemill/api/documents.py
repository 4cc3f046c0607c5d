"""A job's documents, their pages, and results in any format."""

import pathlib
import posixpath
import zipfile
from contextlib import ExitStack
from typing import Annotated

import anyio
from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import FileResponse
from starlette.types import Receive, Scope, Send

from pagemill.api.dependencies import READ, Dependencies, Deps, reply
from pagemill.api.jobs import Limit
from pagemill.api.missing_pages import DOCUMENTED_HEADERS, missing_headers
from pagemill.api.passwords import GivenPassword
from pagemill.api.problems import documented
from pagemill.db import documents, jobs, listings
from pagemill.errors import DocumentError
from pagemill.export.formats import FORMATS
from pagemill.reports import DocumentList, DocumentStatus, PageList
from pagemill.request import Format

router = APIRouter(prefix="/v1", tags=["results"], dependencies=[READ], responses=documented(404))

# Requests that wait for a rendering must leave the common threads to the quick ones.
_RENDERING = anyio.CapacityLimiter(8)

DocumentId = Annotated[int, Path(ge=1, lt=10**15)]


@router.get("/jobs/{job_id}/documents", response_model=DocumentList)
def list_documents(
    deps: Deps,
    job_id: str,
    limit: Limit = 100,
    cursor: Annotated[str, Query(pattern="^[0-9]{1,15}$")] = "0",
    failed: Annotated[bool, Query(description="Only documents with a failure.")] = False,
) -> Response:
    """In the order in which they were found. Pass an answer's `next` as `cursor` for the following ones."""
    job_state = jobs.get(deps.store, job_id).state
    found = documents.listing(deps.store, job_id, after=int(cursor), limit=limit + 1, failed_only=failed)
    items = [listings.document_status(document, job_state) for document in found[:limit]]
    return reply(DocumentList(items=items, next=str(items[-1].id) if len(found) > limit else None))


@router.get("/documents/{document_id}", response_model=DocumentStatus)
def get_document(deps: Deps, document_id: DocumentId) -> Response:
    return reply(listings.document_status(*listings.document(deps.store, document_id)))


@router.get("/documents/{document_id}/pages", response_model=PageList)
def list_pages(
    deps: Deps,
    document_id: DocumentId,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    cursor: Annotated[str, Query(pattern="^[0-9]{1,9}$")] = "0",
) -> Response:
    """Every page with its state, and the result of each that has one, also while the job runs."""
    found = listings.page_statuses(deps.store, document_id, int(cursor), limit + 1)
    return reply(PageList(items=found[:limit], next=str(found[-2].number) if len(found) > limit else None))


@router.get(
    "/documents/{document_id}/result",
    response_class=FileResponse,
    responses={
        200: {
            "content": {format.media_type.partition(";")[0]: {} for format in FORMATS.values()}
            | {"application/zip": {}},
            "headers": DOCUMENTED_HEADERS,
        }
    }
    | documented(409),
)
async def get_result(
    deps: Deps,
    document_id: DocumentId,
    password: GivenPassword,
    format: Format = "json",
    page: Annotated[int | None, Query(ge=1, lt=10**9, description="That page alone.")] = None,
) -> Response:
    """Made from the stored results, in any format, whichever ones the job asked for.

    `md` has its figures embedded. `csv` is a ZIP file if there are several tables. `mets` is always one,
    with the ALTO files and the page images. `iiif` is the manifest alone.
    """
    return await anyio.to_thread.run_sync(
        _render, deps, document_id, format, page, password, limiter=_RENDERING
    )


def _render(
    deps: Dependencies, document_id: int, format: Format, page: int | None, password: str | None
) -> Response:
    document, _ = listings.document(deps.store, document_id)
    if page is None and FORMATS[format].per_page and document.pages_total == 1:
        page = listings.page_statuses(deps.store, document_id, 0, 1)[0].number
    stem = posixpath.basename(document.output_name).encode(errors="replace").decode()
    name, media_type = stem + FORMATS[format].ending(page), FORMATS[format].media_type
    # METS links to the files in the ZIP file by their names.
    linked_name = stem.replace("\\", "_") if FORMATS[format].page_suffix else None
    with ExitStack() as stack:
        result = stack.enter_context(
            deps.renderer.render(document_id, format, page, linked_name, password=password)
        )
        if not result.files:
            where = "in this file" if page is None else f"on page {page}"
            raise DocumentError("no_tables", f"No table was found {where}. {result.warning or ''}".strip())
        path = next(iter(result.files.values()))
        if len(result.files) > 1:
            path = _zipped(
                result.files,
                linked_name or name.removesuffix(FORMATS[format].suffix),
                path.with_name("all.zip"),
            )
            name, media_type = f"{name}.zip", "application/zip"
        # A browser is not to run HTML or hOCR as a page of this site.
        headers = {"Content-Security-Policy": "sandbox"} | missing_headers(
            len(result.missing), result.warning
        )
        response = _TemporaryFile(path, headers=headers, media_type=media_type, filename=name)
        response.cleanup = stack.pop_all()
    return response


def _zipped(files: dict[str, pathlib.Path], stem: str, target: pathlib.Path) -> pathlib.Path:
    with zipfile.ZipFile(target, "w") as archive:
        for ending, path in files.items():
            packing = zipfile.ZIP_DEFLATED if ending.endswith((".xml", ".csv")) else zipfile.ZIP_STORED
            archive.write(path, stem.replace("\\", "_") + ending, packing)
    return target


class _TemporaryFile(FileResponse):
    """Cleans up even if the client goes away, which a background task does not."""

    cleanup: ExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.cleanup:
            await super().__call__(scope, receive, send)
