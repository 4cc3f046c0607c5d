"""The Python client: over HTTP, or through the Redis streams. It loads no OCR library."""

import json
import os
import secrets
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from pagemill.client.errors import RefusedError, RevisionConflictError, UnavailableError
from pagemill.client.over_http import HttpRoute, job_path
from pagemill.document_structure import DocumentStructure
from pagemill.edits import Correction, Edit, PageChange, Undo
from pagemill.errors import UsageError
from pagemill.evaluation_reports import Evaluation
from pagemill.nouns import plural
from pagemill.profiles import ProfileName, Structure
from pagemill.reports import (
    MISSING_PAGES_HEADER,
    WARNING_HEADER,
    DocumentList,
    DocumentStatus,
    JobList,
    JobStatus,
    PageList,
)
from pagemill.request import ExistingText, Format, JobRequest, Priority
from pagemill.results import Page
from pagemill.review_reports import (
    JobQuality,
    PageContent,
    ReviewItem,
    ReviewList,
    ReviewSample,
    Revision,
    RevisionList,
)
from pagemill.search_reports import Hit, HitList

if TYPE_CHECKING:
    from pagemill.client.over_redis import RedisRoute

__all__ = [
    "Client",
    "DocumentResult",
    "DocumentStatus",
    "JobStatus",
    "RefusedError",
    "RevisionConflictError",
    "UnavailableError",
]

_Location = str | os.PathLike[str]


class JobOptions(TypedDict, total=False):
    """The job request's fields but for `sources`. None means not given."""

    output: _Location | None
    formats: Sequence[Format] | None
    pages: str | None
    profile: ProfileName | None
    priority: Priority | None
    password: str | None
    existing_text: ExistingText | None
    structure: Structure | None
    recogniser: str | None
    language: str | None
    force: bool | None
    volumes: bool | None
    rotate_pages: bool | None
    pdf_images: str | None
    alto_version: int | None
    alto_unit: str | None
    mets_images: str | None
    idempotency_key: str | None
    webhook: str | None
    labels: Mapping[str, str] | None


@dataclass(frozen=True)
class DocumentResult:
    """A file and its finished pages. One that was refused or skipped has none; `document` says why.

    `missing_pages` has the numbers of the pages without text: those that failed, and those never read.
    """

    document: DocumentStatus
    pages: tuple[Page, ...]
    missing_pages: tuple[int, ...] = ()

    @property
    def text(self) -> str:
        """As in the `txt` format."""
        texts = dict.fromkeys(self.missing_pages if self.pages else (), "")
        texts |= {page.number: "".join(f"{line.text}\n" for line in page.lines) for page in self.pages}
        return "\f".join(text for _, text in sorted(texts.items()))


class Client:
    """`url` is the API's, or a redis:// URL, through which only `submit`, `status` and `wait` work.

    The key defaults to PAGEMILL_API_KEY. A server that is restarting or busy is asked again for `patience`
    seconds, and then UnavailableError is raised. Threads may share a client.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", api_key: str | None = None, *, patience: float = 60
    ) -> None:
        self._route: HttpRoute | RedisRoute
        url = url if "://" in url else f"http://{url}"
        if url.lower().startswith(("http://", "https://")):
            self._route = HttpRoute(url, api_key or os.environ.get("PAGEMILL_API_KEY"), patience)
        elif url.startswith(("redis", "valkey")):
            from pagemill.client import over_redis

            url = url.replace("valkey", "redis", 1) if url.startswith("valkey") else url
            self._route = over_redis.RedisRoute(url, patience)
        else:
            raise UsageError("The URL must begin with http://, https://, redis:// or rediss://.")

    def close(self) -> None:
        self._route.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def submit(
        self,
        sources: _Location | Iterable[_Location],
        *,
        upload: bool | None = None,
        **options: Unpack[JobOptions],
    ) -> JobStatus:
        """Hand over a job; it is durable when this returns.

        Over HTTP, files and folders that exist on this machine are uploaded, and other sources are named
        for the server to open. `upload` decides it for all of them.
        """
        given = [sources] if isinstance(sources, str | os.PathLike) else sources
        locations = list(dict.fromkeys(os.fspath(source) for source in given))
        output = options.get("output")
        request = JobRequest.parse({**options, "sources": locations, "output": output and os.fspath(output)})
        may_upload = upload is None and isinstance(self._route, HttpRoute)
        files = [name for name in locations if upload or (may_upload and _is_here(name))]
        job = request.model_dump(exclude_unset=True) | {
            "sources": [_absolute(name) for name in locations if name not in files],
            "output": request.output and _absolute(request.output),
            "password": options.get("password"),
            # With a key, a request whose answer was lost can be sent again.
            "idempotency_key": request.idempotency_key or secrets.token_hex(16),
        }
        return self._route.submit(job, [Path(name) for name in files])

    def status(self, job: JobStatus | str) -> JobStatus:
        return self._route.status(_id(job))

    def wait(
        self,
        job: JobStatus | str,
        timeout: float | None = None,
        on_progress: Callable[[JobStatus], object] | None = None,
    ) -> JobStatus:
        """The job once it has ended, in whichever state. After `timeout` seconds: TimeoutError."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            left = max(0, deadline - time.monotonic())
            status = self._route.status(_id(job), min(left, 5) if on_progress else left)
            if status.is_final:
                return status
            if time.monotonic() >= deadline:
                raise TimeoutError(" ".join([f"Job {status.id} is still {status.state}.", *status.problems]))
            if on_progress:
                on_progress(status)

    def jobs(self, *, open_only: bool = False) -> Iterator[JobStatus]:
        """The newest first."""
        return self._http.items(JobList, "v1/jobs", open=open_only)

    def documents(self, job: JobStatus | str, *, failed_only: bool = False) -> Iterator[DocumentStatus]:
        return self._http.items(DocumentList, f"{job_path(_id(job))}/documents", failed=failed_only)

    def results(self, job: JobStatus | str) -> Iterator[DocumentResult]:
        """Wait for the job to end, then fetch its documents one at a time."""
        http = self._http
        for document in self.documents(self.wait(job)):
            listed = http.items(PageList, f"v1/documents/{document.id}/pages") if document.pages else ()
            pages, missing = [], []
            for page in listed:
                if page.result:
                    pages.append(Page.from_json(page.result))
                if page.state != "done":
                    missing.append(page.number)
            yield DocumentResult(document, tuple(map(DocumentStructure(pages).apply, pages)), tuple(missing))

    def download(
        self, document: DocumentStatus | int, format: Format, target: _Location, *, page: int | None = None
    ) -> int:
        """Save a document's result, in any format, as the file `target`.

        Returns the number of pages for which it has no text. If there are any, a UserWarning names them.
        Several tables as `csv` go to `a.table-001.csv` and so on for the target `a.csv`, or into `a.zip`.
        `mets` is several files that name each other, so its target must be a ZIP file.
        """
        if format == "mets" and Path(target).suffix.lower() != ".zip":
            raise UsageError(f"mets comes as a ZIP file, so {os.fspath(target)} must end in .zip.")
        number = document if isinstance(document, int) else document.id
        params = {"format": format} | ({} if page is None else {"page": page})
        headers = self._http.download(f"v1/documents/{number}/result", params, Path(target))
        if warning := headers.get(WARNING_HEADER):
            warnings.warn(f"{os.fspath(target)}: {warning}", stacklevel=2)
        return int(headers.get(MISSING_PAGES_HEADER, 0))

    def search(
        self, query: str, *, job: JobStatus | str | None = None, tolerant: bool = False
    ) -> Iterator[Hit]:
        """The pages that match, the exact hits first. A UserWarning tells of pages that the index lacks."""
        params = {"q": query, "job": _id(job or ""), "tolerant": tolerant}
        answer = self._http.call(HitList, "GET", "v1/search", params=params)
        if answer.unindexed:
            warnings.warn(
                f"Not searched: {plural(answer.unindexed, 'page')} that the index lacks.", stacklevel=2
            )
        yield from answer.hits
        while answer.next:
            answer = self._http.call(HitList, "GET", "v1/search", params=params | {"cursor": answer.next})
            yield from answer.hits

    def cancel(self, job: JobStatus | str) -> JobStatus:
        return self._control(job, "cancel")

    def pause(self, job: JobStatus | str) -> JobStatus:
        return self._control(job, "pause")

    def resume(self, job: JobStatus | str) -> JobStatus:
        return self._control(job, "resume")

    def retry(
        self,
        job: JobStatus | str,
        *,
        flagged: bool = False,
        profile: ProfileName | None = None,
        structure: Structure | None = None,
        recogniser: str | None = None,
        language: str | None = None,
        password: str | None = None,
    ) -> JobStatus:
        body = {"flagged": flagged, "profile": profile, "password": password}
        # An older server refuses a field that it does not know, even an empty one.
        later = {"structure": structure, "recogniser": recogniser, "language": language}
        return self._control(job, "retry", body | {name: value for name, value in later.items() if value})

    def delete(self, job: JobStatus | str, *, discard_corrections: bool = False) -> None:
        """A job with corrected or checked pages is refused without `discard_corrections`."""
        params = {"discard_corrections": True} if discard_corrections else {}
        self._http.send("DELETE", job_path(_id(job)), params=params)

    def page(
        self, document: DocumentStatus | int, number: int, *, revision: int | None = None
    ) -> PageContent:
        """A page as it is now, or as an earlier revision had it. 0 is the machine's reading."""
        params = {} if revision is None else {"revision": revision}
        return self._http.call(PageContent, "GET", f"{_page_path(document, number)}/content", params=params)

    def correct(
        self, page: PageContent, edits: Iterable[Edit | Mapping[str, Any]], *, author: str
    ) -> PageContent:
        """Make one revision of the edits. If the page is no longer as given: RevisionConflictError."""
        return self._change(page, "POST", "revisions", Correction, author, edits=list(edits))

    def undo(self, page: PageContent, *, author: str, to: int | None = None) -> PageContent:
        """Take the last change back, or restore the revision `to`. Either makes a new revision."""
        return self._change(page, "POST", "undo", Undo, author, to=to)

    def history(self, document: DocumentStatus | int, number: int) -> Iterator[Revision]:
        """A page's revisions, the newest first."""
        return self._http.items(RevisionList, f"{_page_path(document, number)}/revisions")

    def mark_checked(self, page: PageContent, *, author: str) -> PageContent:
        return self._change(page, "PUT", "check", PageChange, author)

    def unmark_checked(self, page: PageContent) -> PageContent:
        return self._http.call(PageContent, "DELETE", f"{_page_path(page.document_id, page.number)}/check")

    def review(
        self,
        job: JobStatus | str | None = None,
        *,
        show: Literal["unchecked", "checked", "all"] = "unchecked",
        flagged_only: bool = False,
    ) -> Iterator[ReviewItem]:
        """The pages of one job or of all, the least confident first."""
        return self._http.items(ReviewList, "v1/review", job=_id(job or ""), show=show, flagged=flagged_only)

    def sample(self, job: JobStatus | str, size: int = 20, *, seed: int = 0) -> list[ReviewItem]:
        """Random pages to check, the same for the same seed."""
        params = {"size": size, "seed": seed}
        return self._http.call(ReviewSample, "GET", f"{job_path(_id(job))}/sample", params=params).items

    def quality(self, job: JobStatus | str) -> JobQuality:
        return self._http.call(JobQuality, "GET", f"{job_path(_id(job))}/quality")

    def evaluate(
        self, job: JobStatus | str, *, normalise: bool = True, ignore_case: bool = False
    ) -> Evaluation:
        """Score the machine's reading of the job's checked pages against their current text."""
        params = {"normalise": normalise, "ignore_case": ignore_case}
        return self._http.call(Evaluation, "GET", f"{job_path(_id(job))}/evaluation", params=params)

    def _change(
        self,
        page: PageContent,
        method: str,
        route: str,
        shape: type[PageChange],
        author: str,
        **fields: object,
    ) -> PageContent:
        seen = {"author": author, "expected_revision": page.revision, "expected_reading": page.reading}
        path = f"{_page_path(page.document_id, page.number)}/{route}"
        return self._http.call(
            PageContent, method, path, content=shape.parse(seen | fields).model_dump_json()
        )

    def _control(self, job: JobStatus | str, verb: str, body: object = None) -> JobStatus:
        content = json.dumps(body) if body else None
        return self._http.call(JobStatus, "POST", f"{job_path(_id(job))}/{verb}", content=content)

    @property
    def _http(self) -> HttpRoute:
        if not isinstance(self._route, HttpRoute):
            raise UsageError("Through Redis a client can only submit, ask and wait. Give it the API's URL.")
        return self._route


def _id(job: JobStatus | str) -> str:
    return job if isinstance(job, str) else job.id


def _page_path(document: DocumentStatus | int, number: int) -> str:
    return f"v1/documents/{document if isinstance(document, int) else document.id:d}/pages/{number:d}"


def _is_elsewhere(location: str) -> bool:
    """A URL, or an absolute path of either kind of system."""
    return "://" in location or location.startswith(("/", "\\\\")) or location[1:3] in (":\\", ":/")


def _is_here(location: str) -> bool:
    # A relative path means nothing to a server, so one that is missing is reported as missing.
    return os.path.exists(location) or not _is_elsewhere(location)


def _absolute(location: str) -> str:
    return location if _is_elsewhere(location) else os.path.abspath(location)
