"""A copy of the METS file that came with a volume. Elements are added, and none is changed."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from lxml import etree
from lxml.etree import _Element

from pagemill.errors import DocumentError
from pagemill.export.formats.mets.parts import METS, XLINK, MetsPage, add, add_text

_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|[/\\#]")


class DeliveredCopy:
    def __init__(self, content: bytes, name: str) -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False)
        self._root = etree.fromstring(content, parser)
        files = self._root.find(f"{{{METS}}}fileSec")
        if files is None:
            raise DocumentError("damaged", f"{name} has no fileSec. Mend it or take it away, and run again.")
        self._files = files

    @property
    def has_relative_links(self) -> bool:
        links = (element.get(f"{{{XLINK}}}href") for element in self._root.iter(f"{{{METS}}}*"))
        return any(link and not _ABSOLUTE.match(link) for link in links)

    def with_text(self, pages: Sequence[MetsPage], missing: str | None) -> bytes:
        prefix, divisions = self._unused_prefix(), self._divisions()
        is_taken = any(group.get("USE") == "FULLTEXT" for group in self._files.iter(f"{{{METS}}}fileGrp"))
        provenance = add(self._root, "amdSec", ID=f"{prefix}AMD")
        group = add(self._files, "fileGrp", USE=f"{prefix}FULLTEXT" if is_taken else "FULLTEXT")
        file_ids = add_text(provenance, group, pages, missing, prefix)
        _move(provenance, self._root, self._root.index(self._files))
        _move(group, self._files, len(self._files) - 1)
        for page in pages:
            showing = divisions.get(page.original.mets_file_id or "")
            if showing and page.number in file_ids:
                # A file of several pages may have a division for each.
                division = showing[min(page.original.page, len(showing)) - 1]
                place = division.index(division.findall(f"{{{METS}}}fptr")[-1]) + 1
                _move(add(division, "fptr", FILEID=file_ids[page.number]), division, place)
        return etree.tostring(self._root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"

    def _unused_prefix(self) -> str:
        """IDs of any vocabulary count, and so do the names of groups."""
        values = (str(value) for element in self._root.iter("{*}*") for value in element.attrib.values())
        used = {value.partition("_")[0] for value in values if value.startswith("PAGEMILL")}
        candidates = (f"PAGEMILL{number if number > 1 else ''}" for number in itertools.count(1))
        return next(name for name in candidates if name not in used) + "_"

    def _divisions(self) -> dict[str, list[_Element]]:
        """Those of the physical map, or else of the first, by the IDs of the files that they show."""
        maps = self._root.iter(f"{{{METS}}}structMap")
        physical = min(maps, key=lambda found: found.get("TYPE", "").lower() != "physical")
        # Several entries may stand for the pages of one file.
        places = self._files.iter(f"{{{METS}}}FLocat")
        hrefs = {next(p.iterancestors()).get("ID", ""): p.get(f"{{{XLINK}}}href", "") for p in places}
        showing = defaultdict(list)
        for division in physical.iter(f"{{{METS}}}div"):
            parts = (part for pointer in division.findall(f"{{{METS}}}fptr") for part in pointer.iter("{*}*"))
            for href in {hrefs.get(part.get("FILEID", "")) for part in parts}:
                showing[href].append(division)
        return {file_id: showing[href] for file_id, href in hrefs.items()}


def _move(element: _Element, parent: _Element, index: int) -> None:
    """To its place among its siblings, indented as they are."""
    etree.indent(element, level=len(list(element.iterancestors())))
    parent.insert(index, element)
    if (previous := element.getprevious()) is None:
        element.tail = parent.text
    else:
        element.tail, previous.tail = previous.tail, parent.text
