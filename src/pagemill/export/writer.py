"""Write a document's outputs: drafts first, then its manifest line, then the files in place.

In that order a crash can only leave a listed file missing, which the next attempt supplies. It never
leaves a file that pagemill would have to take for somebody else's.
"""

import hashlib
import itertools
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from pagemill.export.formats import WRITERS, Subject
from pagemill.export.manifest import DRAFT_PREFIX, Entry, Manifest
from pagemill.output_names import output_names
from pagemill.profiles import PIPELINE_VERSION, PROFILES
from pagemill.results import EngineInfo, Page
from pagemill.store.documents import Document, FinalState

_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Fate:
    state: FinalState
    error: str | None


@dataclass(frozen=True)
class _Draft:
    format: str
    suffix: str
    path: Path


@dataclass
class _Drafts:
    """The files of one export, of which only the newest is open."""

    stem: Path
    made: list[_Draft] = field(default_factory=list)
    _open: BinaryIO | None = None

    def create(self, kind: str, suffix: str) -> BinaryIO:
        self.flush()
        path = Path(f"{self.stem}-{len(self.made)}.tmp")
        self.made.append(_Draft(kind, suffix, path))
        self._open = path.open("w+b")
        return self._open

    def flush(self) -> None:
        file, self._open = self._open, None
        if file is not None:
            with file:
                file.flush()
                os.fsync(file.fileno())

    def discard(self) -> None:
        with suppress(OSError):
            self.flush()
        for draft in self.made:
            draft.path.unlink(missing_ok=True)


def write_outputs(manifest: Manifest, subject: Subject, fate: Fate, formats: Iterable[str]) -> None:
    """A document with nothing read gets a manifest line alone. Raises OSError."""
    document = subject.document
    manifest.folder.mkdir(parents=True, exist_ok=True)
    drafts = _Drafts(manifest.folder / f"{DRAFT_PREFIX}{document.job_id}-{secrets.token_hex(4)}")
    try:
        for kind in formats if fate.state in ("done", "partial") else ():
            WRITERS[kind](subject, partial(drafts.create, kind))
        drafts.flush()
        entry = _describe(document, fate, subject.pages())
        digests = [_sha256(draft.path) for draft in drafts.made]
        with manifest.locked():
            earlier = _earlier_entry(manifest, document)
            name = earlier["name"] if earlier else None
            outputs = {output["path"]: output for output in earlier["outputs"]} if earlier else {}
            if drafts.made:
                name = _choose_name(manifest, document, earlier, [draft.suffix for draft in drafts.made])
                (manifest.folder / name).parent.mkdir(parents=True, exist_ok=True)
            for draft, digest in zip(drafts.made, digests, strict=True):
                path = f"{name}{draft.suffix}"
                outputs[path] = {
                    "path": path,
                    "format": draft.format,
                    "sha256": digest,
                    "job": document.job_id,
                }
            if earlier and earlier["location"] != document.location:
                entry["moved_from"] = earlier["location"]
            manifest.append(entry | {"name": name, "outputs": list(outputs.values())})
            for draft in drafts.made:
                draft.path.replace(manifest.folder / f"{name}{draft.suffix}")
    finally:
        drafts.discard()


def finish_folder(manifest: Manifest, job_id: str) -> None:
    """Leave one line per input, and no draft of an exporter that was killed."""
    manifest.compact()
    for draft in manifest.folder.glob(f"{DRAFT_PREFIX}*.tmp"):
        with suppress(FileNotFoundError):
            ours = draft.name.startswith(f"{DRAFT_PREFIX}{job_id}-")
            if ours or draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                draft.unlink()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _earlier_entry(manifest: Manifest, document: Document) -> Entry | None:
    """This input's line from an earlier job, also if its archive has moved since."""
    if entry := manifest.entry(document.location):
        return entry
    owner = manifest.owner_of_name(document.output_name)
    if owner and document.fingerprint and (entry := manifest.entry(owner)):
        same = (entry["path"], entry.get("sha256")) == (document.path, document.fingerprint.sha256)
        if same and not os.path.lexists(owner):
            return entry
    return None


def _choose_name(manifest: Manifest, document: Document, earlier: Entry | None, suffixes: list[str]) -> str:
    """The name that the input had before, or else the best one that is free."""
    location = earlier["location"] if earlier else document.location
    candidates = itertools.dropwhile(lambda name: name != document.output_name, output_names(document.path))

    def may_write(file: str) -> bool:
        if manifest.owner_of_file(file) not in (None, location):
            return False
        return manifest.lists(file) or not os.path.lexists(manifest.folder / file)

    # The manifest may have been edited, so its name counts only in the folder where this input belongs.
    before = (earlier and earlier["name"]) or ""
    kept = [before] if before and Path(before).parent == Path(document.output_name).parent else []
    return next(
        name
        for name in itertools.chain(kept, candidates)
        if manifest.owner_of_name(name) in (None, location) and all(may_write(name + s) for s in suffixes)
    )


def _describe(document: Document, fate: Fate, pages: Iterator[Page]) -> Entry:
    fates = []
    engines: dict[EngineInfo, None] = {}
    for page in pages:
        fates.append({"number": page.number, "status": page.status, "flags": page.flags, "error": page.error})
        if page.engine:
            engines[page.engine] = None
    return {
        "schema": 1,
        "path": document.path,
        "status": fate.state,
        "error": fate.error,
        "skip_reason": document.skip_reason,
        "location": document.location,
        "sha256": document.fingerprint and document.fingerprint.sha256,
        "bytes": document.fingerprint and document.fingerprint.size,
        "job": document.job_id,
        "pages": fates,
        "engines": [_describe_engine(engine) for engine in engines],
    }


def _describe_engine(engine: EngineInfo) -> dict[str, Any]:
    models = {model.name: model.graph.sha256 for model in PROFILES[engine.profile].models}
    return asdict(engine) | {"pipeline": PIPELINE_VERSION, "models": models}
