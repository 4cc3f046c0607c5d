"""Regroup, reorder and label a finished page's lines by the regions that PP-DocLayoutV3 finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from pagemill.engine.inference import ModelRunner, Objects, Pixels
from pagemill.engine.structure_inputs import layout_input
from pagemill.page_structure import bounds, line_id, union
from pagemill.profiles import LAYOUT_MODEL
from pagemill.results import Box, Line, Page, Region, RegionKind

_LEAST_SCORE = 0.5
# Two boxes with this intersection over union are one region under two classes.
_SAME_BOX = 0.8
# How much of a line, or of a table or figure, must lie in a box to belong to it.
_INSIDE = 0.5
# It lies within a line of a paragraph.
_IGNORED = "inline_formula"
# Other labels are kinds of running text. A table for which no cells were found is that too.
_KINDS: dict[str, RegionKind] = {
    "aside_text": "marginal",
    "chart": "figure",
    "display_formula": "formula",
    "doc_title": "heading",
    "figure_title": "caption",
    "footer": "page_footer",
    "footer_image": "page_footer",
    "footnote": "footnote",
    "formula_number": "formula",
    "header": "page_header",
    "header_image": "page_header",
    "image": "figure",
    "number": "page_number",
    "paragraph_title": "heading",
    "seal": "figure",
    "vision_footnote": "footnote",
}


@dataclass(eq=False)
class _Area:
    """One of the model's regions, with the parts of the page's own regions that lie in it."""

    label: str
    box: Box
    parts: list[Region] = field(default_factory=list)
    # Parts in no area, which came after one of `parts` on the page as it was.
    followers: list[Region] = field(default_factory=list)


def apply_layout(page: Page, pixels: Pixels, runner: ModelRunner) -> Page:
    """`page` is upright and has its regions. `pixels` shows it, at any size.

    Tables with cells stay whole. What the model passes over keeps its kind, and follows what it followed.
    """
    areas = _areas(runner.run(LAYOUT_MODEL, [layout_input(pixels)])[0], page)
    if not areas:
        return page
    lines = {line.id: line for line in page.lines}
    leading: list[Region] = []
    unplaced = leading
    for region in page.regions:
        for part, area in _split(region, lines, areas):
            if area is None:
                unplaced.append(part)
            else:
                area.parts.append(part)
                unplaced = area.followers
    tables = [region.box for region in page.regions if region.cells]
    groups = [leading]
    for area in areas:
        groups += [_regions_of(area, tables), area.followers]
    return _renumbered(page, [group for group in groups if group], lines)


def _areas(found: Objects, page: Page) -> list[_Area]:
    """In reading order, and each box under its likeliest class only."""
    boxes = np.rint(found.boxes * (page.width, page.height, page.width, page.height)).astype(int).tolist()
    kept: list[tuple[float, _Area]] = []
    for index in np.argsort(-found.scores, kind="stable"):
        area = _Area(LAYOUT_MODEL.labels[found.labels[index]], tuple(boxes[index]))
        if found.scores[index] < _LEAST_SCORE or area.label == _IGNORED or not _size(area.box):
            continue
        if not any(_is_same(area.box, other.box) for _, other in kept):
            kept.append((found.ranks[index], area))
    return [area for _, area in sorted(kept, key=lambda pair: pair[0])]


def _split(
    region: Region, lines: dict[str, Line], areas: Sequence[_Area]
) -> Iterator[tuple[Region, _Area | None]]:
    """The region in runs of lines that lie in one area, or in none."""
    if region.cells or not region.lines:
        yield region, _holder(region.box, areas)
        return
    for area, run in groupby(region.lines, lambda name: _holder(bounds([lines[name]]), areas)):
        names = tuple(run)
        if names == region.lines:
            yield region, area
        else:
            yield replace(region, box=bounds(lines[name] for name in names), lines=names), area


def _holder(box: Box, areas: Sequence[_Area]) -> _Area | None:
    """The smallest area that holds most of the box, so that a caption is not lost to its figure."""
    holding = (area for area in areas if _shared(box, area.box) > _INSIDE * _size(box))
    return min(holding, key=lambda area: _size(area.box), default=None)


def _regions_of(area: _Area, tables: Sequence[Box]) -> list[Region]:
    kind = _KINDS.get(area.label, "paragraph")
    if kind == "figure" and not area.parts:
        is_table = any(_shared(area.box, box) > _INSIDE * _size(area.box) for box in tables)
        return [] if is_table else [Region("figure", area.box)]

    def stands_alone(part: Region) -> bool:
        if part.cells:
            return True
        if not part.lines:
            return kind != "figure"
        # The model has no class for the items of a list, and takes a whole list for one text.
        return kind == "paragraph" and part.kind == "list_item"

    regions = []
    for is_alone, run in groupby(area.parts, stands_alone):
        parts = list(run)
        regions += parts if is_alone else [_joined(parts, kind, area)]
    return regions


def _joined(parts: Sequence[Region], kind: RegionKind, area: _Area) -> Region:
    boxes = [part.box for part in parts] + ([area.box] if kind == "figure" else [])
    level = None
    if kind == "heading":
        by_size = next((part.level for part in parts if part.level), 2)
        level = 1 if area.label == "doc_title" else by_size
    return Region(kind, union(boxes), tuple(name for part in parts for name in part.lines), level)


def _renumbered(page: Page, blocks: Sequence[Sequence[Region]], lines: dict[str, Line]) -> Page:
    """Ids, blocks and paragraphs count up in the new order. Only regions with lines are counted."""
    moved: dict[str, Line] = {}
    paragraph = 0
    for block, regions in enumerate(group for group in blocks if any(region.lines for region in group)):
        for region in (region for region in regions if region.lines):
            for name in region.lines:
                moved[name] = replace(lines[name], id=line_id(len(moved)), block=block, paragraph=paragraph)
            paragraph += 1

    def renamed(region: Region) -> Region:
        cells = tuple(
            replace(cell, words=tuple((moved[name].id, start, end) for name, start, end in cell.words))
            for cell in region.cells
        )
        return replace(region, lines=tuple(moved[name].id for name in region.lines), cells=cells)

    ordered = tuple(renamed(region) for group in blocks for region in group)
    return replace(page, lines=tuple(moved.values()), regions=ordered)


def _size(box: Box) -> int:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def _shared(a: Box, b: Box) -> int:
    return _size((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def _is_same(a: Box, b: Box) -> bool:
    return _shared(a, b) > _SAME_BOX * (_size(a) + _size(b) - _shared(a, b))
