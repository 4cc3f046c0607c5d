"""What the manifest says of an output's corrections, and which outputs an export must not replace."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pagemill.db.documents import Document
from pagemill.errors import DocumentError, shorten
from pagemill.export.calls import TakenFile
from pagemill.export.drafts import Draft
from pagemill.export.formats import FORMATS
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.index import Entry
from pagemill.export.manifest.naming import Placement, marked_name


@dataclass
class Rewrite:
    """An export that brings corrections to a folder's outputs.

    By format, `options` are those that the manifest records, and `errors` is filled in.
    """

    taken: Mapping[str, TakenFile] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)
    errors: dict[str, DocumentError] = field(default_factory=dict)


@dataclass(frozen=True)
class OutputRevisions:
    """By page number, the revisions that a document had when its export began."""

    document: Document
    pages: Mapping[int, int]
    rewrite: Rewrite | None = None

    def fields_for(self, draft: Draft) -> Entry:
        """For the output's item in the manifest. A page's own file names that page alone."""
        pages = self.pages
        if (number := FORMATS[draft.format].page_of(draft.suffix)) is not None:
            pages = {number: pages[number]} if number in pages else {}
        elif FORMATS[draft.format].is_page_image(draft.suffix):
            pages = {}
        if not (pages and self.document.fingerprint):
            return {}
        revisions = {str(number): revision for number, revision in pages.items()}
        return {"revisions": revisions, "input_sha256": self.document.fingerprint.sha256}

    def spare(self, manifest: Manifest, placement: Placement, earlier: Entry) -> tuple[set[str], list[str]]:
        """The files that stay as they are, and warnings about them. Takes them out of `placement`."""
        listed = {output["path"]: output for output in earlier["outputs"]}
        inputs = {o.get("job"): o.get("input_sha256") for o in listed.values() if revisions_in(o)}
        reasons: dict[str, list[str]] = {}
        for file in (f for f in (*placement.replaced, *placement.edited, *placement.surplus) if f in listed):
            if reason := self._reason(manifest, placement, listed[file], inputs):
                reasons.setdefault(reason, []).append(file)
        spared = {file for files in reasons.values() for file in files}
        placement.edited = {file: to for file, to in placement.edited.items() if file not in spared}
        placement.surplus = [f for f in placement.surplus if f not in spared | placement.set_aside.keys()]
        placement.set_aside = {file: to for file, to in placement.set_aside.items() if file not in spared}
        warnings = [
            f"Not replaced: {shorten(', '.join(files), 300)}. {why}" for why, files in reasons.items()
        ]
        return spared, warnings

    def _reason(
        self, manifest: Manifest, placement: Placement, output: Entry, inputs: dict[str, str]
    ) -> str | None:
        """Why an output stays. One that need not stay but must not be lost is given another name."""
        file, job, fingerprint = output["path"], output.get("job"), self.document.fingerprint
        if job == self.document.job_id:
            if any(self.pages.get(number, 0) < revision for number, revision in revisions_in(output).items()):
                return "They have newer corrections than the store. To replace them, remove them and export."
        elif job in inputs and fingerprint and inputs[job] == fingerprint.sha256 and not self.pages:
            return (
                f"They have the corrections of job {job}, which other formats written now lack. "
                "To replace them, remove them and export."
            )
        elif revisions_in(output) and file not in placement.edited:
            suffix = file.removeprefix(placement.name)
            placement.set_aside[file] = marked_name(manifest, placement.name, "corrected", suffix)
        if self.rewrite and file in placement.edited and is_editable(output):
            taken, content = self.rewrite.taken.get(file), manifest.content(file)
            if not (taken and content and taken.sha256 == content.sha256):
                return "They have edits that are not stored yet. `pagemill correct` takes those back."
            if not taken.is_kept:
                del placement.edited[file]
        return None


def revisions_in(output: Entry) -> dict[int, int]:
    """By page number. A manifest may have been edited, so what makes no sense is left out."""
    stated = output.get("revisions")
    items = stated.items() if isinstance(stated, dict) else ()
    return {int(page): revision for page, revision in items if page.isdecimal() and isinstance(revision, int)}


def page_of(output: Entry) -> int | None:
    """The page that an output holds, if its format has a file for each."""
    format = FORMATS.get(str(output.get("format")))
    return format.page_of(output["path"]) if format else None


def is_editable(output: Entry) -> bool:
    """Whether `pagemill correct` takes it back."""
    is_page_alto = output.get("format") == "mets" and page_of(output) is not None
    return is_page_alto or output.get("format") in ("txt", "alto", "page")
