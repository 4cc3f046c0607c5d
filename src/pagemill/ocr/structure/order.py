"""Putting a page's lines and regions in reading order, whichever ways they run."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from pagemill.cjk import mostly_cjk
from pagemill.ocr.arrays import Floats, Indices, weighted_median
from pagemill.ocr.geometry import mirror_back, slant
from pagemill.ocr.structure.flow import Flow, StructureModels
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.right_to_left import (
    in_written_order,
    mirrored_sheet,
    runs_leftwards,
)
from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.sheet import Sheet
from pagemill.ocr.structure.words import line_quads
from pagemill.page_structure import bounds, in_page_order, line_id, union
from pagemill.results import Cell, Line, Page, Region
from pagemill.visual_order import has_right_to_left

# A footnote or a page number may follow a broken word, but not often on one page.
_MOST_CONFLICTS = 3
_BROKEN_WORD = re.compile("[a-zß-ÿ]{2}[-¬]$")


@dataclass(frozen=True)
class Arrangement:
    lines: tuple[Line, ...] = ()
    regions: tuple[Region, ...] = ()
    is_certain: bool = True
    are_tables_certain: bool = True


def arrange(lines: Sequence[Line], sheet: Sheet, models: StructureModels) -> Arrangement:
    """Order the lines of a page that is any way up. Their quads tell which way each is read."""
    if not lines:
        return Arrangement()
    characters = set("".join([line.text for line in lines if not line.text.isascii()]))
    if not has_right_to_left("".join(characters)):
        return _from_the_left(lines, sheet, models)
    if is_leftwards := runs_leftwards(lines):
        page = mirror_back(Page(0, "read", sheet.width, sheet.height, lines=tuple(lines)))
        order = _from_the_left(list(map(in_page_order, page.lines)), mirrored_sheet(sheet), models)
        page = mirror_back(replace(page, lines=order.lines, regions=order.regions))
        order = replace(order, lines=page.lines, regions=page.regions)
    else:
        order = _from_the_left(list(map(in_page_order, lines)), sheet, models)
    ids = [line_id(index) for index in range(len(order.lines))]
    written, regions = in_written_order(order.lines, order.regions, ids, -1 if is_leftwards else 1)
    return replace(order, lines=written, regions=regions)


def _from_the_left(lines: Sequence[Line], sheet: Sheet, models: StructureModels) -> Arrangement:
    quads = sheet.warp.flatten(line_quads(lines))
    angles, lengths = _directions(quads)
    skew = weighted_median([slant(angle) for angle in angles.tolist()], lengths)
    quarters = _quarters(angles - skew)
    # A long side label must not lead a sparse form.
    amounts = np.bincount(quarters, [len(line.text) for line in lines], 4) * (5, 1, 1, 1)
    main = int(amounts.argmax())
    head: list[Part] = []
    parts: list[Part] = []
    top = quads[quarters == main, :, 1].min()
    left = np.ones(len(lines), np.bool_)
    for quarter in [(main + turn) % 4 for turn in range(4)]:
        chosen = left & (quarters == quarter)
        if not chosen.any():
            continue
        left &= ~chosen
        own, others = ([lines[i] for i in np.flatnonzero(mask).tolist()] for mask in (chosen, left))
        flow = Flow(own, others, skew + quarter * math.pi / 2, sheet, is_main=quarter == main)
        found = flow.parts(models)
        left[left] = flow.free_others
        # Side labels follow the text, except that a level title above vertical writing leads it.
        for part in found:
            is_title = (main, quarter) == (1, 0) and part.lines and part.lines[-1].quad[0][1] < top
            (head if is_title else parts).append(part)
    return _numbered(head + parts)


def _numbered(parts: Sequence[Part]) -> Arrangement:
    lines: list[Line] = []
    regions: list[Region] = []
    blocks: list[list[TextRow]] = []
    block = paragraph = -1
    for _, group in groupby(parts, lambda part: part.block):
        members = list(group)
        block += any(part.lines for part in members)
        blocks.append([row for part in members for row in part.rows])
        for part in members:
            paragraph += bool(part.lines)
            ids = [line_id(len(lines) + number) for number in range(len(part.lines))]
            lines += [
                Line(
                    own.text,
                    own.confidence,
                    own.quad,
                    own.words,
                    block,
                    paragraph,
                    own.id,
                    own.script,
                    own.direction,
                )
                for own in part.lines
            ]
            box = union([*([bounds(part.lines)] if part.lines else []), *([part.box] if part.box else [])])
            cells = (_with_line_ids(cell, ids) for cell in part.cells)
            regions.append(Region(part.kind, box, tuple(ids), part.level, tuple(cells)))
    is_certain = _conflicts([block for block in blocks if block]) < _MOST_CONFLICTS
    return Arrangement(tuple(lines), tuple(regions), is_certain, all(part.is_certain for part in parts))


def _with_line_ids(cell: Cell, ids: Sequence[str]) -> Cell:
    words = tuple([(ids[int(line)], start, end) for line, start, end in cell.words])
    return Cell(
        cell.row, cell.column, cell.row_span, cell.column_span, cell.header, cell.text, cell.box, words
    )


def _conflicts(blocks: Sequence[Sequence[TextRow]]) -> int:
    """How often the text contradicts its order: columns read across, broken words that lead nowhere."""
    across = sum(row.joins_prose for block in blocks for row in block)
    texts = [(block[-1].line.text, following[0].line.text) for block, following in pairwise(blocks)]
    # A lone line that reaches from one column into the next was taken out of both.
    if any(len(block) == 1 and _straddles(block[0], before) for before, block in pairwise(blocks)):
        return _MOST_CONFLICTS
    return across + sum(_BROKEN_WORD.search(end) is not None and start[:1].isupper() for end, start in texts)


def _straddles(row: TextRow, column: Sequence[TextRow]) -> bool:
    margin, reach = min(other.left for other in column), 3 * row.height
    return row.y < column[-1].y - reach and row.left < margin - reach and row.right > margin + reach


def rotation_of(lines: Sequence[Line]) -> int:
    """The clockwise turn that sets most of the text upright. Vertical writing is upright as it runs down."""
    angles, lengths = _directions(line_quads(lines))
    quarter = int(np.bincount(_quarters(angles), lengths).argmax())
    return 0 if quarter == 1 and mostly_cjk("".join(line.text for line in lines)) else -90 * quarter % 360


def _directions(quads: Floats) -> tuple[Floats, Floats]:
    along = quads[:, 1] - quads[:, 0] + quads[:, 2] - quads[:, 3]
    return np.arctan2(along[:, 1], along[:, 0]), np.hypot(*along.T)


def _quarters(angles: Floats) -> Indices:
    return np.rint(angles / (math.pi / 2)).astype(np.intp) % 4
