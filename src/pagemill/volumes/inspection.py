"""Open a volume: put its members in order, hash and check each, and count their pages."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from pagemill import page_ranges
from pagemill.db.document_leases import Inspection
from pagemill.db.documents import Document
from pagemill.db.members import Delivery, Member
from pagemill.db.records import Fingerprint, volume_sha256
from pagemill.db.replacements import Replacements
from pagemill.documents.limits import check_bytes, check_pages
from pagemill.documents.reader import count_pages
from pagemill.documents.sniff import HEAD_BYTES, MEDIA_TYPES, media_type_by_name, sniff
from pagemill.errors import IN_VOLUME, DocumentError
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.storage.files import exists, read_chunks, read_head
from pagemill.storage.locations import split_archive
from pagemill.storage.retries import patience
from pagemill.storage.sources import admitted, signature_of, snapshot
from pagemill.volumes.archive_checksums import archive_checksums
from pagemill.volumes.checksums import Checksum, is_checksum_file
from pagemill.volumes.paperwork import Paperwork

MAX_SIDECAR_BYTES = 64 << 20


@dataclass
class VolumeInspector:
    """`waited_seconds` is how long its files have been waited for. Until that is enough, OSError goes up."""

    document: Document
    delivery: Delivery
    request: AcceptedRequest
    settings: Settings
    progress: Callable[[], None]
    waited_seconds: float

    def inspect(self) -> Inspection:
        """Raises DocumentError for a fault of the whole volume."""
        check_pages(len(self.delivery.images))
        warnings = self._check_archive()
        listed, present = self._paperwork.members(), set(self.delivery.images)
        check_pages(len(listed))
        members, count = [], 0
        for member in listed:
            found = self._opened(member) if member.name in present else _missing(member)
            members.append(replace(found, first_page=count + 1))
            check_pages(count := count + found.page_count)
        numbers = page_ranges.select(self.request.pages, count)
        return Inspection(
            fingerprint_of(members),
            numbers,
            skip_reason=None if numbers else f"it ends at page {count}, before {self.request.pages}",
            warnings=(*warnings, *self._paperwork.warnings, *self._other_mismatches(present)),
            members=members,
            mets=self._paperwork.mets,
        )

    def replacements(self, members: Sequence[Member], kept: Collection[int]) -> Replacements | None:
        """The members that are no longer what was read, but for those whose first page is in `kept`."""
        changed: dict[int, Member] = {}
        for member in members:
            if member.first_page not in kept and (now := self._as_it_is_now(member)):
                changed[member.first_page] = now
        gone = sum(member.error_code == "member_missing" for member in changed.values())
        # If all are gone, the volume has moved or its disk is away, and what was read still holds.
        if not changed or gone >= max(1, sum(bool(member.sha256) for member in members)):
            return None
        current = [changed.get(member.first_page, member) for member in members]
        return Replacements(list(changed.values()), fingerprint_of(current))

    def _as_it_is_now(self, member: Member) -> Member | None:
        """None if it has not changed, or if that cannot be told."""
        try:
            if self._signature(member) == member.signature and not member.error:
                return None
            now = self._read(member)
        except FileNotFoundError:
            now = _missing(member)
        except (OSError, DocumentError):
            return None
        if now.page_count != member.page_count and not now.error:
            message = "It now has another number of pages. Submit the volume again."
            now = _failed(now, DocumentError("source_changed", message))
        is_same = (now.sha256, now.error_code) == (member.sha256, member.error_code)
        return None if is_same else replace(now, page_count=member.page_count)

    @cached_property
    def _paperwork(self) -> Paperwork:
        folder = self.document.location_of(self.delivery.images[0])
        return Paperwork(self.delivery, re.split(r"[/\\]+", folder)[:-1], self._sidecar)

    def _sidecar(self, name: str) -> bytes:
        location = self.document.location_of(name)
        try:
            return self._content(location)
        except OSError as error:
            raise self._unreadable(location, error) from None

    def _content(self, location: str) -> bytes:
        self.progress()
        content = bytearray()
        for chunk in read_chunks(admitted(location, self.request.roots, self.settings), self.settings):
            content += chunk
            if len(content) > MAX_SIDECAR_BYTES:
                raise DocumentError("too_large", f"It is over the limit of {MAX_SIDECAR_BYTES >> 20} MiB.")
        return bytes(content)

    def _unreadable(self, location: str, error: OSError) -> Exception:
        if self.waited_seconds < patience(location, error, self.settings):
            return error
        return DocumentError("source_unreadable", f"It cannot be read: {error.strerror or error}.")

    def _check_archive(self) -> list[str]:
        """Against the checksums that came with it. Returns warnings."""
        archive, inner = split_archive(self.document.location)
        if not inner and self.document.volume != "zip":
            return []
        admitted(archive, self.request.roots, self.settings)
        checksums, warnings = archive_checksums(
            archive,
            self.document.path.removesuffix(f"/{inner}"),
            lambda file: self._content(file) if self._may_read(file) else None,
        )
        self._check(archive, checksums)
        return warnings

    def _other_mismatches(self, images: Collection[str]) -> Iterator[str]:
        """Of the PDFs and sidecars in its folder. A list of checksums cannot hold its own."""
        for name, checksums in self._paperwork.checksums.items():
            location = self.document.location_of(name)
            if name not in images and not is_checksum_file(name) and self._may_read(location):
                try:
                    with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
                        self._check(location, checksums)
                except DocumentError as error:
                    yield f"{IN_VOLUME}{name} is not as it was delivered. {error.message}"

    def _may_read(self, location: str) -> bool:
        try:
            return exists(admitted(location, self.request.roots, self.settings), self.settings)
        except DocumentError:
            return False

    def _opened(self, member: Member) -> Member:
        try:
            return self._read(member)
        except OSError as error:
            problem = self._unreadable(self.document.location_of(member.name), error)
            if isinstance(problem, DocumentError):
                return _failed(member, problem)
            raise

    def _signature(self, member: Member) -> str:
        self.progress()
        return signature_of(self.document.location_of(member.name), self.request.roots, self.settings)

    def _read(self, member: Member) -> Member:
        """Raises OSError. A fault of the file itself becomes the member's error."""
        location = self.document.location_of(member.name)
        member = replace(member, sha256=None, size=None, error=None, error_code=None)
        member = replace(member, media_type=media_type_by_name(member.name))
        try:
            signature = self._signature(member)
            taken = snapshot(location, self.request.roots, self.settings, self.progress, check_bytes)
            signature = taken.signature or signature
            member = replace(member, sha256=taken.sha256, size=taken.stamp.size, signature=signature)
            try:
                kind = sniff(read_head(str(taken.path), HEAD_BYTES, self.settings))
                if kind == "pdf":
                    raise DocumentError("unsupported_format", "It is a PDF. End its name in .pdf.")
                member = replace(member, media_type=MEDIA_TYPES.get(kind or "", member.media_type))
                try:
                    member = replace(member, page_count=count_pages(taken.path))
                finally:
                    self._check(str(taken.path), self._paperwork.checksums.get(member.name, ()))
            finally:
                taken.confirm()
        except DocumentError as error:
            return _failed(member, error)
        return member

    def _check(self, location: str, checksums: Sequence[Checksum]) -> None:
        digests = {item.algorithm: hashlib.new(item.algorithm, usedforsecurity=False) for item in checksums}
        if digests:
            for chunk in read_chunks(location, self.settings):
                for digest in digests.values():
                    digest.update(chunk)
                self.progress()
        for item in checksums:
            if digests[item.algorithm].hexdigest() != item.digest:
                raise DocumentError(
                    "checksum_mismatch",
                    f"It does not have the {item.algorithm.upper()} checksum that {item.listed_in} gives. "
                    "Restore it from a good copy or, if it was replaced on purpose, renew the checksum.",
                )


def fingerprint_of(members: Sequence[Member]) -> Fingerprint:
    return Fingerprint(volume_sha256(m.sha256 for m in members), sum(m.size or 0 for m in members), 0)


def _failed(member: Member, error: DocumentError) -> Member:
    return replace(member, error=f"{error.code}: {member.name}: {error.message}", error_code=error.code)


def _missing(member: Member) -> Member:
    error = DocumentError("member_missing", "It belongs to the volume, and is not there. Add it, and retry.")
    absent = replace(member, sha256=None, size=None, signature=None)
    return _failed(replace(absent, media_type=media_type_by_name(member.name)), error)
