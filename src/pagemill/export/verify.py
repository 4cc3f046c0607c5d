"""Check an output folder against its manifest. Needs no store, and writes nothing."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal

from pydantic import BaseModel, ValidationError

from pagemill import storage
from pagemill.db.records import volume_sha256
from pagemill.errors import DocumentError
from pagemill.export.formats import FORMATS, page_part
from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.base import Manifest, parse_entry
from pagemill.export.manifest.completeness import unfinished
from pagemill.request import MANIFEST_NAME
from pagemill.results import Precision, Provenance, ReadStatus
from pagemill.settings import Settings
from pagemill.storage.checks import reason
from pagemill.storage.files import read_chunks
from pagemill.storage.locations import member_location

_SIGNED = tuple(format.suffix for format in FORMATS.values() if format.names_its_maker)
_SIGNATURE = re.compile(
    rb'\A\{"schema": 1, "source": |(Creator>|softwareName>|mets:name>|content=")pagemill\b'
)
_HEAD_BYTES = 8192


@dataclass(frozen=True)
class Discrepancy:
    """`failed` is a gap that the manifest itself records."""

    kind: Literal["missing", "changed", "unreadable", "gap", "failed", "unlisted"]
    path: str
    detail: str


@dataclass
class Checked:
    inputs: int = 0
    pages: int = 0
    flagged: int = 0
    outputs: int = 0


class _PageOutcome(BaseModel):
    number: int
    status: ReadStatus
    flags: list[str]
    error: str | None


class _Engine(BaseModel):
    profile: str
    pipeline: int
    models: dict[str, str]
    precision: Precision | None = None
    checksum: str | None = None


class _Output(BaseModel):
    path: str
    format: str
    sha256: str
    job: str


class _Member(BaseModel):
    name: str
    sha256: str | None
    first_page: int
    pages: int


class _Line(BaseModel):
    path: str
    location: str
    name: str | None
    job: str
    status: Literal["done", "partial", "failed", "skipped"]
    error: str | None
    sha256: str | None
    pages_total: int
    pages: list[_PageOutcome]
    engines: list[_Engine]
    outputs: list[_Output]
    empty_formats: list[str] = []
    volume: Literal["folder", "zip"] | None = None
    members: list[_Member] = []


def verify(folder: str, settings: Settings, tally: Checked, *, inputs: bool) -> Iterator[Discrepancy]:
    """Every problem, as it is found. Raises OSError if the manifest cannot be read."""
    with open_manifest(folder, settings) as manifest:
        for entry in manifest.entries():
            tally.inputs += 1
            try:
                line = _Line.model_validate(entry)
            except ValidationError as error:
                field = ".".join(map(str, error.errors()[0]["loc"]))
                yield Discrepancy("gap", entry["path"], f"its line in the manifest has no valid {field}")
                continue
            tally.pages += len(line.pages)
            tally.flagged += sum(bool(page.flags) for page in line.pages)
            tally.outputs += len(line.outputs)
            yield from _check_record(line)
            if line.volume:
                yield from _check_members(line, settings, inputs=inputs)
            elif inputs and line.sha256:
                yield from _check_hash(line.location, line.location, line.sha256, "input", settings)
            yield from _check_outputs(line, manifest, settings)
        location = manifest.location_of(MANIFEST_NAME)
        if storage.exists(location, settings):
            for number, text in enumerate(_lines(read_chunks(location, settings)), 1):
                if text.strip() and not parse_entry(text):
                    yield Discrepancy("gap", MANIFEST_NAME, f"line {number} is damaged or cut short")
        for marker, source in unfinished(folder, settings) if tally.inputs else ():
            advice = "Let it end or run it again; or delete this file to accept the folder as it is"
            yield Discrepancy("gap", marker, f"a job on {source} has not ended here. {advice}")
        if not tally.inputs:
            yield Discrepancy("missing", MANIFEST_NAME, "there is no manifest, or it lists no input")
        elif not storage.is_url(folder):
            yield from _unlisted(manifest)


def _check_record(line: _Line) -> Iterator[Discrepancy]:
    failed = [page for page in line.pages if page.status == "failed"]
    if failed or line.status in ("partial", "failed"):
        yield Discrepancy(
            "failed", line.path, line.error or f"page {failed[0].number if failed else '?'} failed"
        )
    if (known := len({page.number for page in line.pages})) != line.pages_total:
        yield Discrepancy(
            "gap", line.path, f"the manifest gives the outcome of {known} of {line.pages_total} pages"
        )
    if line.status == "done" and not (line.sha256 and (line.outputs or line.empty_formats)):
        yield Discrepancy("gap", line.path, "the manifest gives no hash or no output for it")
    if not line.engines and any(page.status == "read" for page in line.pages):
        yield Discrepancy("gap", line.path, "the manifest does not say what read it")
    for engine in line.engines:
        # Not compared with this version's pins: another may have read the pages.
        recorded = Provenance(engine.pipeline, tuple(engine.models.items()), engine.precision)
        if engine.checksum not in (None, recorded.id):
            yield Discrepancy("changed", line.path, "its models are not those that were recorded")
    listed = {output.path for output in line.outputs}
    for kind, suffix in (("page", FORMATS["page"].suffix), ("mets", FORMATS["mets"].page_suffix)):
        own = (output.path for output in line.outputs if output.format == kind and output.job == line.job)
        if made := next((path for path in own if path.endswith(suffix)), None):
            # Not `line.name`, which a later export of other formats may have changed.
            name = made.removesuffix(suffix).rpartition(".")[0]
            for path in sorted({name + page_part(page.number) + suffix for page in line.pages} - listed):
                yield Discrepancy("gap", path, "the manifest does not list this page's file")


def _check_members(line: _Line, settings: Settings, *, inputs: bool) -> Iterator[Discrepancy]:
    if line.sha256 and line.sha256 != volume_sha256(member.sha256 for member in line.members):
        yield Discrepancy("gap", line.path, "the manifest does not list the members that were read")
    for member in line.members if inputs else ():
        if member.sha256:
            location = member_location(line.location, member.name, is_archive=line.volume == "zip")
            yield from _check_hash(location, location, member.sha256, "input", settings)


def _check_outputs(line: _Line, manifest: Manifest, settings: Settings) -> Iterator[Discrepancy]:
    for output in line.outputs:
        if PurePath(output.path).anchor or ".." in PurePath(output.path).parts:
            yield Discrepancy("gap", output.path, "the manifest lists an output outside its folder")
            continue
        location = manifest.location_of(output.path)
        problems = list(_check_hash(location, output.path, output.sha256, "output", settings))
        yield from problems
        is_witness = output.format in ("json", "jsonl") and output.job == line.job
        if is_witness and not problems and _outcomes(read_chunks(location, settings)) != line.pages:
            yield Discrepancy(
                "changed", output.path, "its pages' outcomes and flags differ from the manifest's"
            )


def _check_hash(
    location: str, name: str, sha256: str, role: str, settings: Settings
) -> Iterator[Discrepancy]:
    try:
        # Opening a pipe would wait for ever.
        if not storage.is_url(location) and os.path.exists(location) and not os.path.isfile(location):
            yield Discrepancy("changed", name, f"this {role} is no longer a file")
        elif storage.sha256_of(location, settings) != sha256:
            yield Discrepancy("changed", name, f"this {role} no longer has the SHA-256 in the manifest")
    except FileNotFoundError:
        yield Discrepancy("missing", name, f"this {role} is gone")
    except DocumentError as error:
        yield Discrepancy("unreadable", name, error.message)
    except (OSError, ValueError) as error:
        yield Discrepancy("unreadable", name, reason(error))


def _outcomes(chunks: Iterable[bytes]) -> list[_PageOutcome] | None:
    """From a json or jsonl output. Both have each page on a line of its own."""
    texts = (text.rstrip(b",\n") for text in _lines(chunks))
    try:
        return [_PageOutcome.model_validate(json.loads(text)) for text in texts if b'"number": ' in text]
    except ValueError:
        return None


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from (text + b"\n" for text in whole)
    if rest:
        yield rest


def _unlisted(manifest: Manifest) -> Iterator[Discrepancy]:
    """Outputs whose line is gone. Only some formats show who wrote them; other files may be the user's."""
    for parent, folders, names in os.walk(manifest.folder):
        folders[:] = [name for name in folders if not os.path.exists(Path(parent, name, MANIFEST_NAME))]
        for path in (Path(parent, name) for name in names if name.endswith(_SIGNED)):
            file = path.relative_to(manifest.folder).as_posix()
            if not manifest.index.knows_file(file) and path.is_file() and os.access(path, os.R_OK):
                with path.open("rb") as content:
                    if _SIGNATURE.search(content.read(_HEAD_BYTES)):
                        yield Discrepancy(
                            "unlisted", file, "pagemill wrote it, but the manifest does not list it"
                        )
