"""A document's headings, and the sections that they begin."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from pagemill.export.formats.elements import writable
from pagemill.export.formats.printed_numbers import printed_numbers
from pagemill.reflow.blocks import FURNITURE, regions_with_lines
from pagemill.results import Page

_MOST_HEADINGS = 10_000


@dataclass(frozen=True)
class Heading:
    page: int
    level: int
    title: str
    opens_page: bool


@dataclass
class Section:
    """`index` counts all sections from 1."""

    index: int
    heading: Heading
    last_page: int
    parts: list["Section"] = field(default_factory=list)

    def pages(self, numbers: Sequence[int]) -> Sequence[int]:
        """Those of the sorted `numbers` that it lies on."""
        return numbers[bisect_left(numbers, self.heading.page) : bisect_right(numbers, self.last_page)]


@dataclass(frozen=True)
class Contents:
    """`printed_numbers` are by page."""

    headings: list[Heading]
    printed_numbers: dict[int, str]

    def sections(self, last_page: int) -> list[Section]:
        """The outermost. Each ends where the next heading of its level or a higher one stands."""
        outermost: list[Section] = []
        unfinished: list[Section] = []
        for index, heading in enumerate(self.headings, 1):
            while unfinished and unfinished[-1].heading.level >= heading.level:
                unfinished.pop().last_page = heading.page - heading.opens_page
            section = Section(index, heading, last_page)
            (unfinished[-1].parts if unfinished else outermost).append(section)
            unfinished.append(section)
        return outermost


def contents(pages: Iterable[Page]) -> Contents:
    headings: list[Heading] = []

    def noted(page: Page) -> Page:
        headings.extend(islice(_headings(page), _MOST_HEADINGS - len(headings)))
        return page

    return Contents(headings, printed_numbers(map(noted, pages)))


def _headings(page: Page) -> Iterator[Heading]:
    content = (pair for pair in regions_with_lines(page) if pair[0].kind not in FURNITURE)
    for index, (region, lines) in enumerate(content):
        if region.kind == "heading" and lines:
            title = writable(" ".join(line.text for line in lines))
            yield Heading(page.number, region.level or 1, title, opens_page=index == 0)
