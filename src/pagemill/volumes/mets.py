"""The order of pages in a METS file that came with a volume."""

from dataclasses import dataclass
from urllib.parse import unquote

from lxml import etree

NAMESPACE = "http://www.loc.gov/METS/"
_METS = f"{{{NAMESPACE}}}"
_HREF = "{http://www.w3.org/1999/xlink}href"


@dataclass(frozen=True)
class MetsFile:
    """`href` has forward slashes and no escapes. `div_id` is that of the first division that shows it."""

    href: str
    file_id: str
    div_id: str | None


def files_in_order(content: bytes) -> list[MetsFile] | None:
    """Of the physical map, or else of the first. None for other XML. Raises ValueError if it is damaged."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if NAMESPACE.encode() in content or not content.strip():
            raise ValueError(error.msg) from None
        return None
    if root.tag != f"{_METS}mets":
        return None
    hrefs = {
        file.get("ID"): unquote(place.get(_HREF, "")).replace("\\", "/")
        for file in root.iter(f"{_METS}file")
        for place in file.findall(f"{_METS}FLocat")[:1]
    }
    maps = sorted(root.iter(f"{_METS}structMap"), key=lambda m: m.get("TYPE", "").lower() != "physical")
    found: dict[str, MetsFile] = {}
    for division in _divisions(maps[0]) if maps else ():
        for pointer in division.findall(f"{_METS}fptr"):
            for file_id in (part.get("FILEID") for part in pointer.iter(f"{_METS}fptr", f"{_METS}area")):
                if file_id and file_id in hrefs:
                    found.setdefault(file_id, MetsFile(hrefs[file_id], file_id, division.get("ID")))
    return list(found.values())


def _divisions(parent: etree._Element) -> list[etree._Element]:
    """Depth first. Siblings go by ORDER if each has one."""
    children = parent.findall(f"{_METS}div")
    if all(child.get("ORDER", "").strip().isdecimal() for child in children):
        children.sort(key=lambda child: int(child.get("ORDER", "")))
    return [division for child in children for division in (child, *_divisions(child))]
