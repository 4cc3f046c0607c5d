"""All of a job's results in one format, as a ZIP file that is written while it is sent."""

import io
import posixpath
import time
import zipfile
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from pagemill.api.dependencies import READ, Dependencies, Deps
from pagemill.api.missing_pages import DOCUMENTED_HEADERS, missing_headers
from pagemill.api.passwords import GivenPassword
from pagemill.api.problems import documented
from pagemill.db import documents, jobs, review
from pagemill.errors import DocumentError
from pagemill.export.formats import FORMATS
from pagemill.export.password_check import PASSWORD_ERRORS
from pagemill.logs import one_line
from pagemill.output_names import fold
from pagemill.request import Format

router = APIRouter(prefix="/v1", tags=["console"], dependencies=[READ])

_COMPRESSED = (".pdf", ".png", ".jpg", ".xlsx")
_OMISSIONS = "not-included.log"
_INCOMPLETE = f"Some files or pages have no text. {_OMISSIONS} in the ZIP file names them."
_LOCKED = "The PDF is encrypted, and its password was not given."
_UNLISTED = "The job has not listed all of its files, so others may be missing too."


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


@router.get(
    "/jobs/{job_id}/archive",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": {}}, "headers": DOCUMENTED_HEADERS}} | documented(404),
)
def get_archive(deps: Deps, job_id: str, password: GivenPassword, format: Format = "txt") -> Response:
    """A ZIP file of every document's result. `not-included.log` in it names what is missing, and why."""
    job = jobs.get(deps.store, job_id)
    headers = {"Content-Disposition": f'attachment; filename="{job.id}-{format}.zip"'}
    missing = job.pages.total - job.pages.done
    is_whole = job.walked and not (missing or job.documents.failed or job.documents.open)
    headers |= missing_headers(missing, None if is_whole else _INCOMPLETE)
    return StreamingResponse(
        _archive(deps, job, format, password), headers=headers, media_type="application/zip"
    )


def _archive(deps: Dependencies, job: jobs.Job, format: Format, password: str | None) -> Iterator[bytes]:
    pipe = _Pipe()
    taken: set[str] = set()
    omissions = []
    with zipfile.ZipFile(pipe, "w") as archive:
        for document in _documents(deps, job.id):
            if not document.pages_total:
                reason = document.error or document.skip_reason or "not yet read"
                omissions.append(f"{document.path}: {_plain(reason, document.error_code)}")
                continue
            stem = one_line(document.output_name).replace("\\", "_")
            while fold(stem) in taken:
                stem += f".{document.id}"
            taken.add(fold(stem))
            for page in review.page_numbers(deps.store, document.id) if FORMATS[format].per_page else [None]:
                name = stem + FORMATS[format].ending(page)
                try:
                    with deps.renderer.render(
                        document.id, format, page, posixpath.basename(stem), password=password
                    ) as result:
                        for ending, path in result.files.items():
                            entry = _entry(stem + ending, path.stat().st_size)
                            with path.open("rb") as content, archive.open(entry, "w") as sink:
                                while piece := content.read(1 << 20):
                                    sink.write(piece)
                                    yield pipe.take()
                    if not result.files:
                        omissions.append(f"{name}: No table was found.")
                    if result.warning:
                        omissions.append(f"{name}: {result.warning}")
                except DocumentError as error:
                    omissions.append(f"{name}: {_plain(error.message, error.code)}")
        if not job.walked:
            omissions.append(_UNLISTED)
        if omissions:
            archive.writestr(_entry(_OMISSIONS, 0), "".join(f"{one_line(line)}\n" for line in omissions))
    yield pipe.take()


def _plain(reason: str, code: str | None) -> str:
    return _LOCKED if code in PASSWORD_ERRORS else reason.removeprefix(f"{code}: ")


def _entry(name: str, size: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, time.localtime()[:6])
    # The size tells zipfile whether the entry needs ZIP64.
    entry.file_size = size
    entry.external_attr = 0o644 << 16
    entry.compress_type = zipfile.ZIP_STORED if name.endswith(_COMPRESSED) else zipfile.ZIP_DEFLATED
    return entry


def _documents(deps: Dependencies, job_id: str) -> Iterator[documents.Document]:
    after = 0
    while batch := documents.listing(deps.store, job_id, after=after, limit=500):
        yield from batch
        after = batch[-1].id
