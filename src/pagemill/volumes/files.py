"""The files behind a volume's pages, for whatever shows or describes them after they were read."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pagemill.db import members
from pagemill.db.database import Store
from pagemill.db.documents import Document
from pagemill.db.members import DeliveredMets, Member
from pagemill.db.records import Fingerprint
from pagemill.errors import DocumentError
from pagemill.settings import Settings
from pagemill.storage.confinement import Roots
from pagemill.storage.sources import reading_source


@dataclass(frozen=True)
class PageFile:
    """The file that holds a page, and which `page` of it that is, counted from 1.

    `path` is relative to the job's source, and `name` to the volume. A missing file has no size or hash.
    The last two are the IDs of its `file` and its `div` in the METS file that came with the volume.
    """

    path: str
    name: str
    page: int
    size: int | None
    sha256: str | None
    media_type: str
    mets_file_id: str | None = None
    mets_div_id: str | None = None


def _refusal(location: str, error: OSError) -> Exception:
    return DocumentError("source_unreadable", f"cannot read {location}: {error.strerror or error}")


@dataclass(frozen=True)
class VolumeFiles:
    """No call for one page costs more in a longer volume. `unreadable` gives what to raise for an OSError."""

    store: Store
    settings: Settings
    document: Document
    roots: Roots
    progress: Callable[[], None] = lambda: None
    unreadable: Callable[[str, OSError], Exception] = _refusal

    def page_count(self) -> int:
        return members.page_count(self.store, self.document.id)

    def page_file(self, number: int) -> PageFile:
        member = self._member(number)
        return PageFile(
            path=posixpath.join(self.document.path, member.name),
            name=member.name,
            page=members.page_in_file(number, member.first_page),
            size=member.size,
            sha256=member.sha256,
            media_type=member.media_type,
            mets_file_id=member.mets_file_id,
            mets_div_id=member.mets_div_id,
        )

    @contextmanager
    def open_page(self, number: int) -> Iterator[tuple[Path, int]]:
        """A local file with the content that was read, and the page's number in it."""
        member = self._member(number)
        if member.fingerprint is None:
            raise DocumentError(member.error_code or "member_missing", f"{member.name} could not be opened.")
        with self._open(member.name, member.fingerprint) as path:
            yield path, members.page_in_file(number, member.first_page)

    def mets(self) -> DeliveredMets | None:
        return members.delivered_mets(self.store, self.document.id)

    def read_mets(self, mets: DeliveredMets) -> bytes:
        with self._open(mets.name, Fingerprint(mets.sha256, mets.size, 0)) as path:
            return path.read_bytes()

    def _member(self, number: int) -> Member:
        if member := members.holding(self.store, self.document.id, number):
            return member
        raise DocumentError("no_such_page", f"The volume has no page {number}.")

    @contextmanager
    def _open(self, name: str, fingerprint: Fingerprint) -> Iterator[Path]:
        location = self.document.location_of(name)
        try:
            with reading_source(location, fingerprint, self.roots, self.settings, self.progress) as path:
                yield path
        except OSError as error:
            raise self.unreadable(location, error) from None
        except DocumentError as error:
            raise DocumentError(error.code, f"{name}: {error.message}") from None
