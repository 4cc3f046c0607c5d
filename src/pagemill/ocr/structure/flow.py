"""The regions of the text that runs one way: tables, figures and paragraphs, in reading order."""

from collections.abc import Iterator, Sequence

import numpy as np

from pagemill.ocr.structure.columns import regions
from pagemill.ocr.structure.illustrations import find_illustrations
from pagemill.ocr.structure.kinds import with_kinds
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.paragraphs import Paragraphs, blocks_of
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.pieces import Indices, Mask, Pieces
from pagemill.ocr.structure.rows import Row, is_dateline, make_row, row_members
from pagemill.ocr.structure.sheet import Area, Sheet
from pagemill.ocr.structure.tables.content import table_part
from pagemill.ocr.structure.tables.finder import ruled_tables, unruled_tables
from pagemill.ocr.structure.tables.grid import Grid
from pagemill.ocr.structure.tables.phrases import level_of
from pagemill.ocr.structure.typeface import Typefaces
from pagemill.ocr.structure.wording import is_caption
from pagemill.results import Line

# Fewer lines that run another way than the page are labels, and no sideways table.
_SIDEWAYS_LINES = 6


def find_parts(
    lines: Sequence[Line], others: Sequence[Line], angle: float, sheet: Sheet, is_main: bool
) -> tuple[list[Part], Mask]:
    """Also says which of the `others`, the lines that run other ways, went into a table or a figure."""
    page = LevelPage(lines, others, angle, sheet, with_ink=is_main or len(lines) >= _SIDEWAYS_LINES)
    free, free_others = np.ones(len(page.lines), np.bool_), np.ones(len(others), np.bool_)

    def take_others(area: Area) -> list[int]:
        inside = page.others_in(area)
        inside = inside[free_others[inside]]
        free_others[inside] = False
        return list(inside.tolist())

    def take_table(grid: Grid) -> Part:
        free[page.words.owners[grid.printed.members]] = False
        return table_part(page, grid, take_others(grid.area))

    grids = ruled_tables(page)
    tables = [take_table(grid) for grid in grids]
    columns = _columns(page, np.flatnonzero(free), grids)
    figures = []
    for area in find_illustrations(page, [table.area for table in tables]) if is_main else ():
        if len(page.others_in(area)) < max(_SIDEWAYS_LINES, 3 * len(page.pieces_in(area))):
            labels = _labels(page, area, free)
            free[labels] = False
            figures.append(_figure(page, area, labels, take_others(area)))
    contents: list[tuple[Indices, list[Row], list[Part]]] = []
    for column in columns:
        pieces, numbers = column[column >= 0], dict.fromkeys((-1 - column[column < 0]).tolist())
        own = [tables[n] for n in numbers if not any(tables[n] in earlier for _, _, earlier in contents)]
        own += [take_table(grid) for grid in list(unruled_tables(page, pieces[free[pieces]]))]
        pieces = pieces[free[pieces]]
        contents.append((pieces, _rows(page, pieces, is_last=column is columns[-1]), own))
    all_rows = [row for _, rows, _ in contents for row in rows]
    if not all_rows:
        return _with_figures([table for _, _, own in contents for table in own], figures), ~free_others
    faces = Typefaces(page, all_rows)
    paragraphs = Paragraphs(page, faces)
    parts: list[Part] = []
    for pieces, rows, own in contents:
        floats = [part.area for part in (*own, *figures)]
        found = paragraphs.of(blocks_of(page, pieces, rows, floats))
        for table in own:
            place = next((n for n, part in enumerate(found) if part.area[1] > table.area[1]), len(found))
            found.insert(place, table)
        parts += found
    return with_kinds(page, faces, _with_figures(parts, figures), is_main), ~free_others


def _columns(page: LevelPage, free: Indices, grids: Sequence[Grid]) -> list[Indices]:
    """The pieces of each column. A table's lines stand in it as bars that no gutter can cross, -1 - n for table n."""
    if not grids:
        return regions(page.pieces)
    half = page.unit / 2
    bars = [
        (-1 - number, grid.xs[0], level_of(line) - half, grid.xs[-1], level_of(line) + half)
        for number, grid in enumerate(grids)
        for line in grid.printed.lines
    ]
    texts = [*(page.pieces.texts[index] for index in free.tolist()), *"0" * len(bars)]
    pieces = Pieces(texts, np.vstack((page.boxes[free], np.array(bars)[:, 1:])), page.pieces.rules)
    names = np.concatenate((free, [bar[0] for bar in bars])).astype(np.intp)
    return [names[region] for region in regions(pieces)]


def _rows(page: LevelPage, pieces: Indices, is_last: bool) -> list[Row]:
    members = row_members(page.pieces, pieces)
    if members and not is_last and is_dateline(page.pieces, members):
        members[-1:] = [[piece] for piece in members[-1]]
    return [make_row(page.lines, page.pieces, row, page.frame) for row in members]


def _labels(page: LevelPage, area: Area, free: Mask) -> Indices:
    """The pieces in a figure, but for a caption that its frame holds too."""
    inside = page.pieces_in(area)
    inside = inside[free[inside]]
    levels = [page.pieces.top[i] for i in inside.tolist() if is_caption(page.pieces.texts[i])]
    if not levels:
        return inside
    if levels[0] > (area[1] + area[3]) / 2:
        return inside[page.pieces.y[inside] < levels[0]]
    return inside[page.pieces.y[inside] > levels[0] + page.unit]


def _figure(page: LevelPage, area: Area, labels: Indices, turned: Sequence[int]) -> Part:
    lines = [row.line for row in _rows(page, labels, is_last=True)] + [page.others[n] for n in turned]
    return Part("figure", area, lines, box=page.frame.page_boxes([area])[0])


def _with_figures(parts: list[Part], figures: Sequence[Part]) -> list[Part]:
    """Put each figure before the text just under it, or else after that just over it."""
    for figure in sorted(figures, key=lambda figure: figure.area[1]):
        middle = (figure.area[1] + figure.area[3]) / 2
        near = [(n, part) for n, part in enumerate(parts) if part.shares_column(figure)]
        parts.insert(min(_places(near, figure, middle), default=(0, len(parts)))[1], figure)
    return parts


def _places(near: Sequence[tuple[int, Part]], figure: Part, middle: float) -> Iterator[tuple[float, int]]:
    for number, part in near:
        if part.area[1] > middle:
            yield max(part.area[1] - figure.area[3], 0) // 20, number
        else:
            yield max(figure.area[1] - part.area[3], 0) // 20 + 1, number + 1
