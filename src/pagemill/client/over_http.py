"""Requests to the HTTP API, repeated while the server is away or busy."""

import json
import re
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2

from pagemill.client.errors import RefusedError, RevisionConflictError, UnavailableError
from pagemill.client.form import MultipartBody
from pagemill.errors import UsageError
from pagemill.export.formats import numbered_part
from pagemill.reports import JobStatus, Report
from pagemill.review_reports import PageContent

R = TypeVar("R", bound=Report)

_LONG_POLL_SECONDS = 25
_BUSY = (408, 429, 502, 503, 504)


def job_path(job_id: str) -> str:
    return f"v1/jobs/{quote(job_id, safe='', errors='replace').replace('.', '%2E') or '-'}"


class HttpRoute:
    def __init__(self, url: str, api_key: str | None, patience: float) -> None:
        key = (api_key or "").strip()
        if not key.isprintable():
            raise UsageError("The API key holds a line break or another control character.")
        headers = {b"Authorization": b"Bearer " + key.encode()} if key else {}
        try:
            base = httpx2.URL(url.rstrip("/").removesuffix("/v1"))
        except httpx2.InvalidURL:
            raise UsageError("The URL must look like http://host:8000.") from None
        self._http = httpx2.Client(base_url=base, headers=headers, timeout=httpx2.Timeout(600, connect=10))
        self._name = f"{base.scheme}://{base.netloc.decode()}"
        self._patience = patience
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def submit(self, job: dict[str, Any], files: Sequence[Path]) -> JobStatus:
        if files:
            form, key = MultipartBody(job, files), job["idempotency_key"]
            # As a header too where it can be one, by which a full server knows a repeat before reading it.
            headers = form.headers | ({"Idempotency-Key": key} if re.fullmatch("[!-~]+", key) else {})
            return self.call(JobStatus, "POST", "v1/jobs", content=form, headers=headers)
        headers = {"Content-Type": "application/json"}
        return self.call(JobStatus, "POST", "v1/jobs", content=json.dumps(job), headers=headers)

    def status(self, job_id: str, wait: float = 0) -> JobStatus:
        seconds = round(min(wait, _LONG_POLL_SECONDS), 3)
        options = {"params": {"wait": seconds}, "timeout": httpx2.Timeout(seconds + 30, connect=10)}
        return self.call(JobStatus, "GET", job_path(job_id), **options)

    def call(self, shape: type[R], method: str, path: str, **options: Any) -> R:
        try:
            return shape.from_text(self.send(method, path, **options).content)
        except ValueError:
            raise UnavailableError(
                f"{self._name} answers, but not as pagemill's API. Check the URL."
            ) from None

    def items(self, shape: Any, path: str, **params: Any) -> Iterator[Any]:
        while True:
            listed = self.call(shape, "GET", path, params=params)
            yield from listed.items
            if listed.next is None:
                return
            params["cursor"] = listed.next

    def download(self, path: str, params: dict[str, Any], target: Path) -> httpx2.Headers:
        partial = target.with_name(f".{target.name}.part")
        with closing(self.send("GET", path, stream=True, params=params)) as response:
            try:
                with partial.open("wb") as file:
                    file.writelines(response.iter_bytes())
                is_zip = response.headers.get("Content-Type") == "application/zip"
                if is_zip and target.suffix.lower() != ".zip":
                    _unpack_tables(partial, target)
                else:
                    partial.replace(target)
            except httpx2.TransportError as error:
                raise UnavailableError(f"The download from {self._name} broke off: {error}") from None
            finally:
                partial.unlink(missing_ok=True)
        return response.headers

    def send(self, method: str, path: str, *, stream: bool = False, **options: Any) -> httpx2.Response:
        """Every request that the client makes is safe to repeat."""
        deadline, delay = None, 0.1
        while True:
            try:
                response = self._http.send(self._http.build_request(method, path, **options), stream=stream)
                self._has_answered = True
                if response.is_success:
                    return response
                refusal = _refusal(response, self._name)
                if response.status_code not in _BUSY:
                    raise refusal
                trouble = str(refusal)
                with suppress(KeyError, ValueError):
                    delay = float(response.headers["Retry-After"])
            except httpx2.TransportError as error:
                trouble = f"Cannot reach {self._name}: {error or type(error).__name__}."
                # A server that never answered is more likely mistyped than restarting.
                if not self._has_answered and isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                    raise UnavailableError(f"{trouble} Is `pagemill api` running there?") from None
            deadline = deadline or time.monotonic() + self._patience
            if time.monotonic() + delay > deadline:
                raise UnavailableError(trouble)
            time.sleep(max(0, delay))
            delay = min(2 * delay, 2)


def _refusal(response: httpx2.Response, server: str) -> RefusedError:
    try:
        problem = json.loads(response.read())
        if "current" in problem:
            current = PageContent.model_validate(problem["current"])
            return RevisionConflictError(problem["code"], problem["detail"], current)
        return RefusedError(problem["code"], problem["detail"])
    except (ValueError, LookupError, TypeError):
        return RefusedError("", f"{server} answered {response.status_code} {response.reason_phrase}.")


def _unpack_tables(bundle: Path, target: Path) -> None:
    """The files are named after `target`, whatever the ZIP file calls them."""
    with zipfile.ZipFile(bundle) as archive:
        for number, entry in enumerate(archive.infolist(), 1):
            name = target.stem + numbered_part("table", number) + target.suffix
            target.with_name(name).write_bytes(archive.read(entry))
