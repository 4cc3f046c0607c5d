"""Find the outputs in a folder that people have edited, and those that lack a stored correction."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath

from pagemill.db import exports, revisions
from pagemill.db.database import Store
from pagemill.errors import UsageError
from pagemill.export.corrected_outputs import is_editable, page_of, revisions_in
from pagemill.export.formats import FORMATS
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.index import Entry


@dataclass(frozen=True)
class EditedFile:
    """`output` is the manifest's item for the file, or for the output that it was before it was set aside."""

    path: str
    output: Entry

    @property
    def written_revisions(self) -> dict[int, int]:
        return revisions_in(self.output) if self.path == self.output["path"] else {}


@dataclass
class EditedDocument:
    """One job's outputs for an input. `document_id` is None if the store does not have the document."""

    path: str
    job: str
    document_id: int | None
    files: list[EditedFile] = field(default_factory=list)


def edited_documents(store: Store, manifest: Manifest, named: Collection[str]) -> list[EditedDocument]:
    """Of the whole folder, or of the `named` files. Raises UsageError for one that cannot be taken back."""
    has_corrections = lru_cache(maxsize=1024)(lambda job: revisions.has_corrections(store, job))
    found, unknown, is_empty = [], set(named), True
    for entry in manifest.entries():
        is_empty = False
        files = list(_editable(entry, named))
        unknown -= {file.path for file in files}
        for job in dict.fromkeys(str(output.get("job")) for output in entry["outputs"]):
            own = [file for file in files if file.output.get("job") == job]
            edited = [file for file in own if _is_edited(manifest, file.path)]
            if edited or ((own or not named) and has_corrections(job)):
                document_id = exports.document_id(
                    store, job, entry["location"], entry["path"], str(entry.get("sha256"))
                )
                if edited or (document_id and _lags(store, document_id, entry, job)):
                    found.append(EditedDocument(entry["path"], job, document_id, edited))
    if is_empty:
        raise UsageError(
            f"{manifest.folder} has no manifest.jsonl with any line. Name a job's output folder."
        )
    if unknown:
        raise UsageError(
            f"{min(unknown)} is not a txt, ALTO or PAGE output that the manifest in {manifest.folder} lists. "
            "Save the edited file under the name of the output that it was made from."
        )
    return found


def _editable(entry: Entry, named: Collection[str]) -> Iterator[EditedFile]:
    """A file that an export set aside may be of another reading, so it counts only if it is named."""
    outputs = {o["path"]: o for o in entry["outputs"] if is_editable(o)}
    kept = {k["path"]: outputs[k["output"]] for k in entry.get("edited", ()) if k.get("output") in outputs}
    for path, output in ((kept if named else {}) | outputs).items():
        if (path in named or not named) and not (PurePath(path).anchor or ".." in PurePath(path).parts):
            yield EditedFile(path, output)


def _is_edited(manifest: Manifest, file: str) -> bool:
    content = manifest.content(file)
    return content is not None and not content.is_scan and content.sha256 not in manifest.index.hashes(file)


def _lags(store: Store, document_id: int, entry: Entry, job: str) -> bool:
    current = revisions.current_revisions(store, document_id)
    for output in (o for o in entry["outputs"] if o.get("job") == job and o.get("format") in FORMATS):
        if FORMATS[output["format"]].is_page_image(output["path"]):
            continue
        numbers = current if (page := page_of(output)) is None else [page]
        written = revisions_in(output)
        if any(written.get(number, 0) < current.get(number, 0) for number in numbers):
            return True
    return False
