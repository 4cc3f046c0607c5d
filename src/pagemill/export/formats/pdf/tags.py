"""The structure tree of a tagged PDF, which must not go on describing an OCR layer that was removed."""

from collections.abc import Iterator
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from pagemill.export.formats.pdf.old_text import look_up

_ObjectId = tuple[int, int]
# The page or form whose content has a marked sequence, and that sequence's MCID.
_Sequence = tuple[_ObjectId, int]

_PAINTS = {"Tj", "TJ", "'", '"', "f", "F", "f*", "S", "s", "B", "B*", "b", "b*", "sh", "INLINE IMAGE"}
_DEEPEST_FORM = 16
_DEEPEST_ELEMENT = 128
_PDF_UA = "{http://www.aiim.org/pdfua/ns/id/}part"


class Tags:
    """Call `note_swept` for each page that has lost text, and then `prune`."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._root: Any = pdf.Root.get("/StructTreeRoot")
        self._painted: dict[_ObjectId, set[_Sequence]] = {}
        self._seen: set[_ObjectId] = set()
        self._removed: set[_ObjectId] = set()
        self._is_changed = self._has_content = False

    def note_swept(self, page: pikepdf.Page) -> None:
        if isinstance(self._root, Dictionary):
            painted = self._painted[page.obj.objgen] = set()
            _paints(page.obj, page.obj.get("/Resources"), painted, ())

    def prune(self) -> bool:
        """Remove the elements whose content is gone, and the tree if none is left. False if none was gone."""
        if self._painted:
            self._prune(self._root, None, 0)
        if not self._is_changed:
            return False
        catalogue = self._pdf.Root
        if self._has_content:
            self._forget_removed()
            # The new layer has no tags, so the file no longer meets the rules for a tagged PDF.
            if isinstance(catalogue.get("/MarkInfo"), Dictionary):
                catalogue.MarkInfo.Marked = False
        else:
            for key in {"/StructTreeRoot", "/MarkInfo"} & set(catalogue.keys()):
                del catalogue[key]
        self._withdraw_claims()
        return True

    def _prune(self, element: Any, page: Any, depth: int) -> bool:
        """Whether the element has lost all its content."""
        if depth > _DEEPEST_ELEMENT or (element.is_indirect and element.objgen in self._seen):
            return element.objgen in self._removed
        self._seen.add(element.objgen)
        page = element.get("/Pg", page)
        kids = _listed(element.get("/K"))
        kept = [kid for kid in kids if not self._is_gone(kid, page, depth)]
        if len(kept) == len(kids):
            return False
        self._is_changed, element.K = True, Array(kept)
        if not kept and element.is_indirect:
            self._removed.add(element.objgen)
        return not kept

    def _is_gone(self, kid: Any, page: Any, depth: int) -> bool:
        owner, number = page, kid
        if isinstance(kid, Dictionary):
            if "/S" in kid:
                return self._prune(kid, page, depth + 1)
            page = kid.get("/Pg", page)
            owner, number = kid.get("/Stm", page), kid.get("/MCID")
        painted = self._painted.get(page.objgen) if isinstance(page, Dictionary) else None
        is_sequence = isinstance(number, int) and isinstance(owner, Dictionary | Stream)
        is_gone = painted is not None and is_sequence and (owner.objgen, number) not in painted
        self._has_content |= not is_gone
        return is_gone

    def _forget_removed(self) -> None:
        """The tree's two indexes would keep the elements in the file."""
        for key, pairs in (("/ParentTree", "/Nums"), ("/IDTree", "/Names")):
            for array in _index_arrays(self._root.get(key), pairs, _DEEPEST_FORM):
                for index, item in enumerate(array.as_list()):
                    if isinstance(item, Dictionary) and item.objgen in self._removed:
                        array[index] = None

    def _withdraw_claims(self) -> None:
        """PDF/UA and level A of PDF/A demand tags."""
        if "/Metadata" not in self._pdf.Root:
            return
        metadata = self._pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False)
        is_level_a = metadata.get("pdfaid:conformance") == "A"
        if is_level_a or _PDF_UA in metadata:
            with metadata:
                metadata.pop(_PDF_UA, None)
                if is_level_a:
                    metadata["pdfaid:conformance"] = "B"


def _listed(value: Any) -> list[Any]:
    return list(value.as_list()) if isinstance(value, Array) else [] if value is None else [value]


def _index_arrays(node: Any, pairs: str, depth: int) -> Iterator[Array]:
    """The arrays of a number or name tree that may hold elements."""
    if depth and isinstance(node, Dictionary):
        yield from (item for item in (node.get(pairs), *_listed(node.get(pairs))) if isinstance(item, Array))
        for kid in _listed(node.get("/Kids")):
            yield from _index_arrays(kid, pairs, depth - 1)


def _paints(owner: Any, resources: Any, painted: set[_Sequence], outer: tuple[_ObjectId, ...]) -> bool:
    """Whether a page or form draws anything. The marked sequences that do are added to `painted`."""
    if owner.objgen in outer or len(outer) > _DEEPEST_FORM:
        return False
    marks: list[Any] = []
    has_painted = False
    instructions: list[Any] = pikepdf.parse_content_stream(owner)
    for instruction in instructions:
        operator = str(instruction.operator)
        paints = operator in _PAINTS
        last = instruction.operands[-1] if operator in ("BDC", "Do") and instruction.operands else None
        if operator in ("BMC", "BDC"):
            properties = look_up(resources, "/Properties", last) if isinstance(last, Name) else last
            marks.append(properties.get("/MCID") if isinstance(properties, Dictionary) else None)
        elif operator == "EMC":
            del marks[-1:]
        elif isinstance(drawn := look_up(resources, "/XObject", last), Stream):
            inner = drawn.get("/Resources", resources)
            paints = drawn.get("/Subtype") != Name.Form or _paints(
                drawn, inner, painted, (*outer, owner.objgen)
            )
        if paints:
            has_painted = True
            painted.update((owner.objgen, mark) for mark in marks if isinstance(mark, int))
    return has_painted
