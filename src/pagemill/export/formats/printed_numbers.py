"""The numbers that are printed on a document's pages, as far as they bear each other out."""

from collections.abc import Iterable
from itertools import pairwise

from pagemill.document_structure import NEIGHBOURS, page_numeral, value_of
from pagemill.reflow.blocks import regions_with_lines
from pagemill.results import Page


def printed_numbers(pages: Iterable[Page]) -> dict[int, str]:
    """By page. A number may be misread, so it counts only if one nearby goes on from it.

    Pages between two such arabic numbers get theirs too, as the first page of a chapter often shows none.
    """
    # By the kind of numeral and the distance from the page's position.
    series: dict[tuple[bool, int], list[tuple[int, str]]] = {}
    for page in pages:
        for region, lines in regions_with_lines(page):
            if region.kind == "page_number" and lines and (numeral := page_numeral(lines[0].text)):
                key = numeral.isdecimal(), value_of(numeral.lower()) - page.number
                series.setdefault(key, []).append((page.number, numeral))
    found: dict[int, str] = {}
    for (is_arabic, offset), numerals in sorted(series.items(), key=lambda item: len(item[1])):
        for (first, own), (last, following) in pairwise(numerals):
            if 0 < last - first <= NEIGHBOURS:
                found |= {number: str(number + offset) for number in range(first, last) if is_arabic}
                found |= {first: own, last: following}
    return dict(sorted(found.items()))
