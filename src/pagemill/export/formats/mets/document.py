"""A new METS 1.12 file."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from lxml import etree
from lxml.etree import SubElement, _Element

from pagemill.export.formats.contents import Contents, Section
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import software_version, writable
from pagemill.export.formats.mets.parts import METS, XLINK, MetsPage, add, add_file, add_text

_MODS = "http://www.loc.gov/mods/v3"
_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_SCHEMA = "http://www.loc.gov/standards/mets/version1121/mets.xsd"
_IDENTIFIER_TYPES = {"urn": "urn", "doi": "doi", "hdl": "handle", "ark": "ark", "http": "url", "https": "url"}


def new_mets(context: ExportContext, pages: Sequence[MetsPage], contents: Contents) -> bytes:
    root = etree.Element(f"{{{METS}}}mets", nsmap={"mets": METS, "xlink": XLINK, "mods": _MODS, "xsi": _XSI})
    root.set(f"{{{_XSI}}}schemaLocation", f"{METS} {_SCHEMA}")
    root.set("LABEL", writable(context.title))
    if identifier := context.labels.get("identifier"):
        root.set("OBJID", writable(identifier))
    header = add(root, "metsHdr", CREATEDATE=datetime.now(UTC).isoformat(timespec="seconds"))
    agent = add(header, "agent", ROLE="CREATOR", TYPE="OTHER", OTHERTYPE="SOFTWARE")
    add(agent, "name", f"pagemill {software_version()}")
    _add_description(root, context)

    provenance, files = add(root, "amdSec", ID="AMD"), add(root, "fileSec")
    images = add(files, "fileGrp", USE="IMAGE")
    image_ids: dict[str, str] = {}
    for page in pages:
        if page.image.path not in image_ids:
            image_ids[page.image.path] = f"IMAGE_{page.number:04d}"
            add_file(images, image_ids[page.image.path], page.image)
    missing = context.missing.describe() if context.missing else None
    alto_ids = add_text(provenance, add(files, "fileGrp", USE="FULLTEXT"), pages, missing)

    sequence = add(add(root, "structMap", TYPE="PHYSICAL"), "div", ID=_physical_id(0), TYPE="physSequence")
    pages_in = Counter(page.image.path for page in pages)
    for page in pages:
        number, image = page.number, page.image
        label = contents.printed_numbers.get(number)
        division = add(
            sequence, "div", ID=_physical_id(number), TYPE="page", ORDER=str(number), ORDERLABEL=label
        )
        is_part = pages_in[image.path] > 1 or page.original.page > 1
        part = f"{image.url}#page={page.original.page}" if is_part else None
        add(division, "fptr", FILEID=image_ids[image.path], CONTENTIDS=part)
        if number in alto_ids:
            add(division, "fptr", FILEID=alto_ids[number])

    kind = "volume" if context.volume else "document"
    logical = add(root, "structMap", TYPE="LOGICAL")
    whole = add(logical, "div", ID="LOG_0000", TYPE=kind, LABEL=context.title, DMDID="DMD")
    links, numbers = add(root, "structLink"), [page.number for page in pages]
    _link(links, "LOG_0000", [0, *numbers])
    _add_sections(whole, links, contents.sections(numbers[-1]), numbers)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _add_description(root: _Element, context: ExportContext) -> None:
    data = add(add(add(root, "dmdSec", ID="DMD"), "mdWrap", MDTYPE="MODS"), "xmlData")
    mods = add(data, "mods", None, _MODS)
    add(add(mods, "titleInfo", None, _MODS), "title", context.title, _MODS)
    if author := context.labels.get("author"):
        name = add(mods, "name", None, _MODS)
        add(name, "namePart", author, _MODS)
        add(add(name, "role", None, _MODS), "roleTerm", "aut", _MODS, type="code", authority="marcrelator")
    if identifier := context.labels.get("identifier"):
        kind = _IDENTIFIER_TYPES.get(identifier.partition(":")[0].lower(), "local")
        add(mods, "identifier", identifier, _MODS, type=kind)


def _add_sections(parent: _Element, links: _Element, sections: list[Section], numbers: list[int]) -> None:
    for section in sections:
        name = f"LOG_{section.index:04d}"
        division = add(parent, "div", ID=name, TYPE="section", LABEL=section.heading.title)
        _link(links, name, section.pages(numbers))
        _add_sections(division, links, section.parts, numbers)


def _link(links: _Element, logical_id: str, numbers: Sequence[int]) -> None:
    for number in numbers:
        ends = {f"{{{XLINK}}}from": logical_id, f"{{{XLINK}}}to": _physical_id(number)}
        SubElement(links, f"{{{METS}}}smLink", ends)


def _physical_id(number: int) -> str:
    """0 stands for the sequence of all pages."""
    return f"PHYS_{number:04d}"
