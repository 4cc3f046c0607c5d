"""The child process that opens a new document: it hashes the file and counts its pages."""

from typing import NoReturn

from pagemill import page_ranges
from pagemill.db.document_leases import DocumentLease, Inspection
from pagemill.db.members import Delivery
from pagemill.db.records import Fingerprint
from pagemill.documents.limits import check_bytes
from pagemill.documents.reader import inspect_file
from pagemill.errors import DocumentError
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import Progress, answer_calls
from pagemill.settings import Settings
from pagemill.storage.sources import snapshot
from pagemill.volumes.inspection import VolumeInspector


def serve(parent: Parent, settings: Settings) -> NoReturn:
    def progress() -> None:
        parent.send(Progress())

    def inspect(held: DocumentLease) -> Inspection:
        found = None
        try:
            taken = snapshot(held.document.location, held.request.roots, settings, progress, check_bytes)
            found = Fingerprint(taken.sha256, taken.stamp.size, taken.stamp.modified_ns, taken.signature)
            try:
                # With this job's password, before any stored result is looked up.
                count, unread = inspect_file(taken.path, held.password)
            finally:
                taken.confirm()
        except DocumentError as error:
            return Inspection(found, error=f"{error.code}: {error.message}", error_code=error.code)
        if numbers := page_ranges.select(held.request.pages, count):
            return Inspection(found, numbers, warnings=unread)
        return Inspection(
            found, skip_reason=f"it ends at page {count}, before {held.request.pages}", warnings=unread
        )

    def inspect_volume(held: DocumentLease, delivery: Delivery) -> Inspection:
        volume = VolumeInspector(
            held.document, delivery, held.request, settings, progress, held.blocked_seconds
        )
        try:
            return volume.inspect()
        except DocumentError as error:
            return Inspection(None, error=f"{error.code}: {error.message}", error_code=error.code)

    answer_calls(parent, lambda call: inspect_volume(*call) if isinstance(call, tuple) else inspect(call))
