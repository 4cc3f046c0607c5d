"""Warnings about what a PDF holds outside its pages: embedded files and dynamic XFA forms."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name

from pagemill.errors import NOT_READ
from pagemill.nouns import plural

# An invoice's data, Distiller's settings, signatures and the like are not meant to be read by people.
_FOR_MACHINES = (".xml", ".xmp", ".json", ".joboptions", ".p7s", ".c2pa", ".icc")
_NAMES_SHOWN = 20
# Looking at a page's annotations parses them, which would hold up a very long file.
_PAGES_SEARCHED = 2000


def unread_parts(pdf: pikepdf.Pdf) -> Iterator[str]:
    form = pdf.Root.get("/AcroForm")
    # A static form repeats its fields as ordinary ones, on pages that are laid out already.
    is_static = not pdf.Root.get("/NeedsRendering") and _items(form, "/Fields")
    if isinstance(form, Dictionary) and "/XFA" in form and not is_static:
        yield (
            f"{NOT_READ}this is a dynamic XFA form, and its pages are only a placeholder. "
            "Open it in Adobe Acrobat or Firefox, print it to PDF, and submit that."
        )
    is_portfolio = "/Collection" in pdf.Root
    names = [
        name for name in _embedded_names(pdf) if is_portfolio or not name.lower().endswith(_FOR_MACHINES)
    ]
    if names:
        listed = ", ".join(names[:_NAMES_SHOWN]) + " and more" * (len(names) > _NAMES_SHOWN)
        place = "in this PDF portfolio" if is_portfolio else "attached to this PDF"
        yield (
            f"{NOT_READ}{plural(len(names), 'file')} {place} ({listed}). "
            "Extract the files with a PDF viewer or `pdfdetach -saveall`, and submit them."
        )


def _embedded_names(pdf: pikepdf.Pdf) -> list[str]:
    found = {}
    # A damaged page tree takes nothing from what has been found before it.
    with suppress(pikepdf.PikepdfError):
        for key, specification in _file_specifications(pdf):
            if isinstance(specification, Dictionary) and isinstance(specification.get("/EF"), Dictionary):
                path = str(specification.get("/UF") or specification.get("/F") or key)
                name = posixpath.basename(path.replace("\\", "/")) or "unnamed"
                printable = "".join(letter if letter.isprintable() else "\ufffd" for letter in name)
                found[specification.objgen, name] = printable
    return [name if len(name) <= 100 else f"{name[:80]}...{name[-17:]}" for name in found.values()]


def _file_specifications(pdf: pikepdf.Pdf) -> Iterator[tuple[str, Any]]:
    names = pdf.Root.get("/Names")
    if isinstance(names, Dictionary) and isinstance(tree := names.get("/EmbeddedFiles"), Dictionary):
        yield from pikepdf.NameTree(pdf.make_indirect(tree)).items()
    yield from (("", item) for item in _items(pdf.Root, "/AF"))
    nodes = [pdf.Root.get("/Pages")]
    for _ in range(_PAGES_SEARCHED):
        if not nodes:
            return
        node = nodes.pop()
        nodes += reversed(_items(node, "/Kids"))
        for annotation in _items(node, "/Annots"):
            if annotation.get("/Subtype") == Name.FileAttachment:
                yield "", annotation.get("/FS")


def _items(owner: Any, key: str) -> list[Any]:
    """The first dictionaries in an array."""
    array = owner.get(key) if isinstance(owner, Dictionary) else None
    if not isinstance(array, Array):
        return []
    items = (array[index] for index in range(min(len(array), _PAGES_SEARCHED)))
    return [item for item in items if isinstance(item, Dictionary)]
