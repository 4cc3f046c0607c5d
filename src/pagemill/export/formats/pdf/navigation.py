"""A PDF's title and author, page labels and bookmarks. Labels and bookmarks that an original has are kept."""

from collections.abc import Iterable, Mapping

import pikepdf
from pikepdf import Array, Dictionary, OutlineItem

from pagemill.export.formats.contents import Heading, contents
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable

_FIELDS = {"title": "/Title", "author": "/Author"}


def set_description(pdf: pikepdf.Pdf, labels: Mapping[str, str]) -> bool:
    """From the job's labels. Returns whether there was any."""
    given = {name: writable(labels[name]) for name in _FIELDS if labels.get(name)}
    for name, value in given.items():
        pdf.docinfo[_FIELDS[name]] = value
    if given and "/Metadata" in pdf.Root:
        with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as metadata:
            if "title" in given:
                metadata["dc:title"] = given["title"]
            if "author" in given:
                metadata["dc:creator"] = [given["author"]]
    return bool(given)


def add_navigation(pdf: pikepdf.Pdf, context: ExportContext) -> None:
    found = contents(context.pages())
    headings, numbers = found.headings, found.printed_numbers
    if numbers and "/PageLabels" not in pdf.Root:
        # A page without a number shows its position in brackets, as catalogues do.
        labels = ((n - 1, Dictionary(P=numbers.get(n, f"[{n}]"))) for n in range(1, len(pdf.pages) + 1))
        pdf.Root.PageLabels = Dictionary(Nums=Array([item for pair in labels for item in pair]))
    outlines = pdf.Root.get("/Outlines")
    if headings and not (isinstance(outlines, Dictionary) and "/First" in outlines):
        _add_bookmarks(pdf, headings)


def _add_bookmarks(pdf: pikepdf.Pdf, headings: Iterable[Heading]) -> None:
    pages = list(pdf.pages)
    pdf.Root.Outlines = pdf.make_indirect(Dictionary(Type=pikepdf.Name.Outlines))
    with pdf.open_outline() as outline:
        parents: list[tuple[int, list[OutlineItem]]] = [(0, outline.root)]
        for heading in headings:
            while parents[-1][0] >= heading.level:
                parents.pop()
            item = OutlineItem(heading.title, Array([pages[heading.page - 1].obj, pikepdf.Name.Fit]))
            parents[-1][1].append(item)
            parents.append((heading.level, item.children))
