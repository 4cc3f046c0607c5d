"""A PDF's title and author, page labels and bookmarks. Labels and bookmarks that an original has are kept."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import pikepdf
from pikepdf import Array, Dictionary, OutlineItem

from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable
from pagemill.export.formats.printed_numbers import printed_numbers
from pagemill.reflow.blocks import regions_with_lines
from pagemill.results import Page

_MOST_BOOKMARKS = 10_000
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
    headings: list[tuple[int, int, str]] = []

    def pages() -> Iterator[Page]:
        for page in context.pages():
            headings.extend(islice(_headings(page), _MOST_BOOKMARKS - len(headings)))
            yield page

    numbers = printed_numbers(pages())
    if numbers and "/PageLabels" not in pdf.Root:
        # A page without a number shows its position in brackets, as catalogues do.
        labels = ((n - 1, Dictionary(P=numbers.get(n, f"[{n}]"))) for n in range(1, len(pdf.pages) + 1))
        pdf.Root.PageLabels = Dictionary(Nums=Array([item for pair in labels for item in pair]))
    outlines = pdf.Root.get("/Outlines")
    if headings and not (isinstance(outlines, Dictionary) and "/First" in outlines):
        _add_bookmarks(pdf, headings)


def _headings(page: Page) -> Iterator[tuple[int, int, str]]:
    for region, lines in regions_with_lines(page):
        if region.kind == "heading" and lines:
            yield page.number, region.level or 1, writable(" ".join(line.text for line in lines))


def _add_bookmarks(pdf: pikepdf.Pdf, headings: Iterable[tuple[int, int, str]]) -> None:
    pages = list(pdf.pages)
    pdf.Root.Outlines = pdf.make_indirect(Dictionary(Type=pikepdf.Name.Outlines))
    with pdf.open_outline() as outline:
        parents: list[tuple[int, list[OutlineItem]]] = [(0, outline.root)]
        for number, level, title in headings:
            while parents[-1][0] >= level:
                parents.pop()
            item = OutlineItem(title, Array([pages[number - 1].obj, pikepdf.Name.Fit]))
            parents[-1][1].append(item)
            parents.append((level, item.children))
