"""A page's regions as ALTO, PAGE and hOCR nest them. A table's lines are cut where its cells meet."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pagemill.export.formats.elements import spaced_words, with_words
from pagemill.page_structure import bounds, union
from pagemill.reflow.blocks import regions_with_lines
from pagemill.results import Box, Cell, Line, Page, Point, Region


@dataclass(frozen=True)
class TextBlock:
    """The lines of a region, or of a table's `cell`. Only a cell's may be none."""

    lines: Sequence[Line]
    box: Box
    cell: Cell | None = None


@dataclass(frozen=True)
class NestedRegion:
    """`number` is its place in the reading order, from 1. `box` holds all of its blocks.

    Each word is in one block. Those of a table that are in no cell have the last.
    """

    number: int
    region: Region
    box: Box
    blocks: Sequence[TextBlock]

    @property
    def is_text(self) -> bool:
        return self.region.kind not in ("table", "figure")


def nested_regions(page: Page) -> list[NestedRegion]:
    nested: list[NestedRegion] = []
    for region, lines in regions_with_lines(page):
        blocks = list(_blocks(region, lines))
        if blocks or region.kind in ("table", "figure"):
            box = union([region.box, *(block.box for block in blocks)])
            nested.append(NestedRegion(len(nested) + 1, region, box, blocks))
    return nested


def areas(regions: Sequence[NestedRegion]) -> list[list[NestedRegion]]:
    """Runs of text regions whose lines share a `block`. Each table and figure stands alone."""

    def key(nested: NestedRegion) -> int:
        return nested.blocks[0].lines[0].block if nested.is_text else -nested.number

    return [list(group) for _, group in itertools.groupby(regions, key)]


def _blocks(region: Region, lines: list[Line]) -> Iterator[TextBlock]:
    if region.cells:
        by_id = {line.id: line for line in lines}
        unused = {line.id: set(range(len(line.words) or 1)) for line in lines}
        for cell in region.cells:
            parts = []
            for name, start, end in cell.words:
                if taken := unused.get(name, set()).intersection(range(start, end)):
                    unused[name] -= taken
                    parts.append(_part(by_id[name], taken))
            yield TextBlock(parts, union([cell.box, *(bounds([part]) for part in parts)]), cell)
        lines = [_part(line, unused[line.id]) for line in lines if unused[line.id]]
    if lines:
        yield TextBlock(lines, bounds(lines))


def _part(line: Line, indices: set[int]) -> Line:
    """The line with those words alone, and the piece of its outline that they cover."""
    words = [word for index, word in enumerate(spaced_words(line)) if index in indices]
    if len(words) >= len(line.words):
        return line
    a, b, c, d = line.quad
    dx, dy = b[0] - a[0], b[1] - a[1]
    corners = ((word.box[x], word.box[y]) for word, _ in words for x in (0, 2) for y in (1, 3))
    shares = [((x - a[0]) * dx + (y - a[1]) * dy) / max(1, dx * dx + dy * dy) for x, y in corners]
    start, end = (max(0, min(share, 1)) for share in (min(shares), max(shares)))
    quad = _between(a, b, start), _between(a, b, end), _between(d, c, end), _between(d, c, start)
    return replace(with_words(line, words), quad=quad)


def _between(start: Point, end: Point, share: float) -> Point:
    return round(start[0] + share * (end[0] - start[0])), round(start[1] + share * (end[1] - start[1]))
