"""The manifest of a folder in S3, which can neither append nor lock.

Each new line is an object of its own in a journal, under the next number, and is written only if that
number is free. Of two writers that decided from the same state, one is refused and decides again.
Compaction folds the journal into manifest.jsonl, notes the last number in that object's metadata, and only
then deletes the journal's objects. So a document costs the same few requests however long the manifest is.
"""

import logging
import mimetypes
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from pagemill.export.formats import FORMATS
from pagemill.export.manifest.base import Manifest, encode, parse_entry
from pagemill.export.manifest.index import Entry
from pagemill.folder_identity import FolderIdentity
from pagemill.request import MANIFEST_NAME
from pagemill.settings import Settings
from pagemill.storage import s3
from pagemill.storage.files import read_local
from pagemill.storage.locations import DRAFT_PREFIX

log = logging.getLogger(__name__)

_LINE_KEY = re.compile(r"/(\d{12})\.line$")
_FOLDED = "pagemill-journal"
# Not every Python knows these.
for _format in (FORMATS["md"], FORMATS["xlsx"]):
    mimetypes.add_type(_format.media_type.partition(";")[0], _format.suffix)


class BucketManifest(Manifest):
    """Keeps a copy of manifest.jsonl and the journal, one after the other, in a temporary file."""

    def __init__(self, folder: str, settings: Settings) -> None:
        super().__init__(folder, drafts=settings.home / "drafts")
        self.drafts.parent.mkdir(parents=True, exist_ok=True)
        self._client = s3.connect(settings)
        self._url = self.location_of(MANIFEST_NAME)
        self._journal = self.location_of(f"{DRAFT_PREFIX}journal")
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        # The ETag of manifest.jsonl: "" if there is none, None if the copy is not to be trusted.
        self._etag: str | None = None
        # The number of the last line in manifest.jsonl, and of the last in the copy with its ETag.
        self._folded = 0
        self._last = (0, "")
        self._server_checked = False

    def close(self) -> None:
        super().close()
        self._copy.close()

    def create(self, identity: FolderIdentity | None) -> None:
        pass

    def holds(self, file: str) -> bool:
        return self._client.find(self.location_of(file)) is not None

    def prepare(self, file: str) -> None:
        pass

    def place(self, draft: Path, file: str) -> None:
        self._upload(read_local(draft), file)

    def set_aside(self, file: str, name: str) -> None:
        self._upload(self._client.read(self.location_of(file)), name)

    def _upload(self, chunks: Iterator[bytes], file: str) -> None:
        kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
        kind += "; charset=utf-8" * kind.startswith("text/")
        with self._client.open_write(self.location_of(file), ContentType=kind) as to:
            for chunk in chunks:
                to.write(chunk)
                self.on_progress()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.refresh()
        yield

    def append(self, entry: Entry) -> bool:
        number, line = self._last[0] + 1, encode(entry)
        if (etag := self._create(number, line)) is None:
            return False
        # The number was also free if compaction had deleted its line, and then nobody will read this one.
        if self._is_folded(number):
            return False
        if not self._server_checked and self._create(number, line) and not self._is_folded(number):
            log.warning(
                "The S3 server of %s ignores conditional writes, so two exporters may lose each other's "
                "manifest lines. Run one coordinator, with clerks = 1.",
                self.folder,
            )
        self._server_checked = True
        self._add(line, number, etag)
        return True

    def overtaken(self, entry: Entry) -> bool:
        self.refresh()
        now = {o["path"]: o.get("sha256") for o in (self.entry(entry["location"]) or entry)["outputs"]}
        ours = [output for output in entry["outputs"] if output.get("job") == entry["job"]]
        return any(now.get(output["path"], output["sha256"]) != output["sha256"] for output in ours)

    def compact(self) -> None:
        while True:
            self.refresh()
            if self._etag and self._last[0] == self._folded:
                break
            with suppress(s3.ConditionFailedError):
                self._fold()
                break
        self._client.remove(found.url for number, found in self._listed(0) if number <= self._folded)

    def _fold(self) -> None:
        properties = {
            "Metadata": {_FOLDED: "{} {}".format(*self._last)},
            "ContentType": "application/x-ndjson",
        }
        with self._client.open_write(self._url, replacing=self._etag, **properties) as upload:
            for line in self._current_lines():
                upload.write(line)
        self._etag, self._folded = upload.etag, self._last[0]

    def _create(self, number: int, line: bytes) -> str | None:
        try:
            with self._client.open_write(self._line_url(number), replacing="") as upload:
                upload.write(line)
        except s3.ConditionFailedError:
            return None
        return upload.etag

    def _is_folded(self, number: int) -> bool:
        return _folded(self._client.find(self._url))[0] >= number

    def _catch_up(self) -> None:
        while True:
            # The journal first: if manifest.jsonl is the same afterwards, no line was deleted meanwhile.
            whole = self._etag is not None and self._follow_journal()
            found = self._client.find(self._url)
            etag = found.etag if found else ""
            if whole and (etag, _folded(found)[0]) == (self._etag, self._folded):
                return
            if (
                found
                and self._etag is not None
                and _folded(found) == self._last
                and self._last[0] > self._folded
            ):
                # Another writer has folded just the lines that the copy has.
                self._etag, self._folded = etag, self._last[0]
            else:
                with suppress(s3.ConditionFailedError, s3.MissingObjectError):
                    self._load(found)

    def _follow_journal(self) -> bool:
        """False if the journal does not go on from where the copy ends."""
        unfolded = self._last[0] > self._folded
        listed = self._listed(self._last[0] - unfolded)
        if unfolded and next(((n, found.etag) for n, found in listed), None) != self._last:
            return False
        for number, found in listed:
            if number != self._last[0] + 1 and self._is_folded(number - 1):
                return False
            try:
                self._add(b"".join(self._client.read(found.url)), number, found.etag)
            except s3.MissingObjectError:
                return False
            self.on_progress()
        return True

    def _load(self, found: s3.Object | None) -> None:
        self._start_over()
        self._forget()
        self._copy.seek(0)
        self._copy.truncate()
        if found:
            for chunk in self._client.read(self._url, IfMatch=found.etag):
                self._copy.write(chunk)
                self.on_progress()
            self._copy.seek(0)
            for line in self._copy:
                if line.endswith(b"\n"):
                    self._learn(line)
                elif parse_entry(line):
                    # An editor dropped the last line break.
                    self._copy.write(b"\n")
                    self._learn(line + b"\n")
        self._last = _folded(found)
        self._etag, self._folded = found.etag if found else "", self._last[0]

    def _add(self, line: bytes, number: int, etag: str) -> None:
        self._copy.seek(self._end)
        self._copy.write(line)
        self._learn(line)
        self._last = number, etag

    def _listed(self, after: int) -> Iterator[tuple[int, s3.Object]]:
        for found in self._client.descendants(self._journal, after=self._line_url(after)):
            if match := _LINE_KEY.search(found.url):
                yield int(match[1]), found

    def _line_url(self, number: int) -> str:
        return f"{self._journal}/{number:012d}.line"

    def _start_over(self) -> None:
        self._etag = None

    def _chunks(self, file: str) -> Iterator[bytes] | None:
        return self._client.read(self.location_of(file)) if self.holds(file) else None

    def _reading(self) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(self._copy)


def _folded(manifest: s3.Object | None) -> tuple[int, str]:
    """The number and ETag of the last journal line in manifest.jsonl."""
    number, _, etag = (manifest.metadata.get(_FOLDED, "") if manifest else "").partition(" ")
    return (int(number), etag) if number.isdecimal() else (0, "")
