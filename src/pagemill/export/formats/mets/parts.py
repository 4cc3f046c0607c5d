"""The elements that a new METS file and the copy of a delivered one both get."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from lxml.etree import SubElement, _Element

from pagemill.export.formats.elements import Attribution, engine_facts, writable
from pagemill.volumes.files import PageFile

METS = "http://www.loc.gov/METS/"
XLINK = "http://www.w3.org/1999/xlink"
_PREMIS = "http://www.loc.gov/premis/v3"


@dataclass(frozen=True)
class LinkedFile:
    """`path` leads from the METS file. An image that was missing has no size or hash."""

    path: str
    media_type: str
    size: int | None
    sha256: str | None

    @property
    def url(self) -> str:
        return quote(self.path, errors="surrogateescape")


@dataclass(frozen=True)
class MetsPage:
    """A page that was not read has no `alto`."""

    number: int
    original: PageFile
    image: LinkedFile
    alto: LinkedFile | None = None
    reader: Attribution | None = None


def add(
    parent: _Element, tag: str, text: str | None = None, namespace: str = METS, **attributes: str | None
) -> _Element:
    """Attributes that are None are left out."""
    given = {name: writable(value) for name, value in attributes.items() if value is not None}
    element = SubElement(parent, f"{{{namespace}}}{tag}", given)
    element.text = text and writable(text)
    return element


def add_file(group: _Element, file_id: str, file: LinkedFile, provenance_id: str | None = None) -> None:
    element = add(
        group,
        "file",
        ID=file_id,
        MIMETYPE=file.media_type,
        SIZE=None if file.size is None else str(file.size),
        CHECKSUM=file.sha256,
        CHECKSUMTYPE="SHA-256" if file.sha256 else None,
        ADMID=provenance_id,
    )
    SubElement(
        element, f"{{{METS}}}FLocat", {"LOCTYPE": "URL", f"{{{XLINK}}}href": file.url}, nsmap={"xlink": XLINK}
    )


def add_text(
    section: _Element, group: _Element, pages: Sequence[MetsPage], missing: str | None, prefix: str = ""
) -> dict[int, str]:
    """Fill an amdSec with what read the pages, and a fileGrp with their ALTO. Returns its IDs by page."""
    readers: dict[Attribution | None, str] = {}
    file_ids = {}
    for page in pages:
        if page.alto:
            reader_id = readers.setdefault(page.reader, f"{prefix}OCR_{len(readers) + 1}")
            file_ids[page.number] = f"{prefix}ALTO_{page.number:04d}"
            add_file(group, file_ids[page.number], page.alto, reader_id)
    for reader, reader_id in readers.items():
        notes = [f"{name}={value}" for name, value in engine_facts(reader)] if reader else ["No OCR"]
        _add_agent(section, reader_id, notes)
    if missing:
        _add_agent(section, f"{prefix}MISSING_PAGES", [missing])
    return file_ids


def _add_agent(section: _Element, agent_id: str, notes: list[str]) -> None:
    data = add(add(add(section, "digiprovMD", ID=agent_id), "mdWrap", MDTYPE="PREMIS:AGENT"), "xmlData")
    agent = SubElement(data, f"{{{_PREMIS}}}agent", nsmap={"premis": _PREMIS})
    identifier = add(agent, "agentIdentifier", None, _PREMIS)
    add(identifier, "agentIdentifierType", "local", _PREMIS)
    add(identifier, "agentIdentifierValue", agent_id, _PREMIS)
    add(agent, "agentName", "pagemill", _PREMIS)
    add(agent, "agentType", "software", _PREMIS)
    for note in notes:
        add(agent, "agentNote", note, _PREMIS)
