"""`pagemill correct`: store edited outputs as revisions, and write those documents' outputs again."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from pagemill import storage
from pagemill.db import exports, results, revisions, rewrites
from pagemill.db.database import Store
from pagemill.db.review import page_numbers
from pagemill.editing.alignment import AlignmentError
from pagemill.editing.page_merge import merge_page
from pagemill.edits import Correction
from pagemill.errors import ConflictError, DocumentError, UsageError
from pagemill.export.calls import RewriteOutputs, Rewritten, TakenFile
from pagemill.export.corrected_outputs import page_of
from pagemill.export.edited_files import EditedDocument, EditedFile, edited_documents
from pagemill.export.manifest import open_manifest
from pagemill.nouns import plural
from pagemill.processes import targets
from pagemill.processes.sandbox import ChildFailedError, Sandbox
from pagemill.settings import Settings
from pagemill.transcriptions import TranscribedPage, parse_transcription

_MOST_REVISIONS = 10**6


@dataclass
class FileReport:
    """What became of an edited file or, if `is_input`, of a document's outputs."""

    path: str
    is_input: bool = False
    pages: int = 0
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TakeBack:
    """`force` lets a file's text hold even where it undoes corrections, or is little like the stored text."""

    store: Store
    settings: Settings
    folder: str
    author: str
    force: bool = False
    password: str | None = field(default=None, repr=False)

    def run(self, named: Collection[str] = ()) -> Iterator[FileReport]:
        """Of the whole folder, or of files named by their paths within it. Raises OSError."""
        with open_manifest(self.folder, self.settings) as manifest:
            found = edited_documents(self.store, manifest, named)
        with closing(Sandbox(targets.EXPORTER, self.settings)) as child:
            for document in found:
                yield from self._take_document(document, child)

    def _take_document(self, document: EditedDocument, child: Sandbox) -> Iterator[FileReport]:
        if document.document_id is None:
            problem = (
                f"Its job {document.job} is not in the store {self.store.name}. Name the right --home. "
                "If the job is deleted, read the input into this folder again, "
                "and then name the file that is set aside."
            )
            yield from (FileReport(file.path, problems=[problem]) for file in document.files)
            return
        taken: dict[str, TakenFile] = {}
        pages = 0
        for file in document.files:
            data = b"".join(storage.read_chunks(storage.join(self.folder, file.path), self.settings))
            report, is_older = self._take_file(document.document_id, file, data)
            if not report.problems:
                is_kept = is_older or file.output["format"] != "txt"
                taken[file.path] = TakenFile(hashlib.sha256(data).hexdigest(), is_kept)
            pages += report.pages
            yield report
        if pages or taken or not document.files:
            yield self._rewrite(document.document_id, taken, child)

    def _take_file(self, document_id: int, file: EditedFile, data: bytes) -> tuple[FileReport, bool]:
        """Also whether it has text as it was before a correction."""
        report, older = FileReport(file.path), []
        try:
            pages = self._numbered(document_id, file, parse_transcription(data, file.path))
        except UsageError as error:
            return FileReport(file.path, problems=[str(error)]), False
        for number, page in pages.items():
            try:
                if self._take_page(document_id, number, page, file, report):
                    older.append(number)
            except AlignmentError as error:
                report.problems.append(f"Page {number} is not taken: {error}")
            except UsageError as error:
                # A page that failed or was not read has a place in the file, and no text.
                if page.lines or not isinstance(error, ConflictError):
                    report.problems.append(f"Page {number} is not taken. {error}")
        report.notes += [
            f"Page {number} has text as it was before a correction, and that correction stays."
            for number in older
        ]
        return report, bool(older)

    def _take_page(
        self, document_id: int, number: int, page: TranscribedPage, file: EditedFile, report: FileReport
    ) -> bool:
        versions = revisions.versions(self.store, document_id, number)
        current = versions[-1].revision
        seen = set(range(file.written_revisions.get(number, 0) + 1))
        if current:
            history = revisions.history(self.store, document_id, number, None, _MOST_REVISIONS)
            seen |= {revision.number for revision in history if revision.file == file.path}
        merge = merge_page(page, versions, seen, force=self.force)
        if merge.edits:
            asked = Correction.parse(
                {"author": self.author, "expected_revision": current, "edits": merge.edits}
            )
            report.pages += (
                revisions.correct(self.store, document_id, number, asked, file.path).revision > current
            )
            report.notes += [f"Page {number}: {note}" for note in merge.notes]
        return merge.lacks_corrections

    def _numbered(
        self, document_id: int, file: EditedFile, pages: list[TranscribedPage]
    ) -> dict[int, TranscribedPage]:
        own = page_of(file.output)
        numbers = page_numbers(self.store, document_id) if own is None else [own]
        while len(pages) > len(numbers) and not pages[-1].lines:
            pages.pop()
        stated = [page.number or 0 for page in pages]
        if len(pages) == len(numbers):
            return dict(zip(stated if sorted(stated) == numbers else numbers, pages, strict=True))
        if file.output["format"] == "alto" and 0 < len(pages) < len(numbers):
            found = {self._most_alike(document_id, page): page for page in pages}
            if len(found) == len(pages):
                return found
        advice = " A form feed must stand between pages, as it did." * (file.output["format"] == "txt")
        raise UsageError(f"It has {plural(len(pages), 'page')}, and its output had {len(numbers):,}.{advice}")

    def _most_alike(self, document_id: int, page: TranscribedPage) -> int:
        """Editors save one page to a file, and may number it as they please."""
        words = set(page.text.split())
        scored = []
        for stored in results.finished_pages(self.store, document_id):
            others = set(stored.text.split())
            share = len(words & others) / max(len(words | others), 1)
            scored.append((round(share, 1), stored.number == page.number, share, stored.number))
        best, *rest = sorted(scored, reverse=True)
        if best[2] < 0.3 or (rest and rest[0][:2] == best[:2]):
            raise UsageError("It has fewer pages than its output had, and it is not clear which they are.")
        return best[3]

    def _rewrite(self, document_id: int, taken: dict[str, TakenFile], child: Sandbox) -> FileReport:
        stored, served = exports.find(self.store, document_id), rewrites.requests(self.store, document_id)
        report = FileReport(stored.document.path, is_input=True)
        try:
            answer: Rewritten = child.call(
                RewriteOutputs(document_id, self.folder, None, taken, self.password)
            )
        except (ChildFailedError, DocumentError) as error:
            report.problems.append(f"The corrections are stored, but not written here: {error.message}")
            return report
        if stored.request.output == self.folder:
            rewrites.finish(self.store, stored.document, served, answer.warnings)
        found = [warning for warning in answer.warnings if warning not in stored.document.input_warnings]
        (report.notes if answer.is_complete else report.problems).extend(found)
        return report
