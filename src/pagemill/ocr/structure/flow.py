"""The regions of the text that runs one way: tables, figures and paragraphs, in reading order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pagemill.engine.inference import Inference, ModelRunner
from pagemill.ocr.arrays import Indices
from pagemill.ocr.structure.captions import inset_caption
from pagemill.ocr.structure.columns import regions
from pagemill.ocr.structure.illustrations import find_illustrations
from pagemill.ocr.structure.kinds import with_kinds
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.paragraphs import Column
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.pieces import Pieces
from pagemill.ocr.structure.rows import TextRow, is_dateline, make_row, row_members
from pagemill.ocr.structure.sheet import Area, Sheet
from pagemill.ocr.structure.tables.content import table_part
from pagemill.ocr.structure.tables.finder import ruled_tables, tables_with_prose, unruled_tables
from pagemill.ocr.structure.tables.grid import Grid
from pagemill.ocr.structure.tables.lone_marks import lone_marks
from pagemill.ocr.structure.tables.model_grid import best_grids, detected_tables
from pagemill.ocr.structure.tables.phrases import level_of
from pagemill.ocr.structure.typeface import Typefaces
from pagemill.results import Line

# Fewer lines that run another way than the page are labels, and no sideways table.
_SIDEWAYS_LINES = 6
_TYPE_SAMPLE = 40
_BAR = "what reads as a line of running text,"


@dataclass(frozen=True)
class StructureModels:
    """`recogniser` reads the marks that stand alone in cells, and `tables` runs Table Transformer."""

    recogniser: Inference | None = None
    tables: ModelRunner | None = None


class Flow:
    """`free` and `free_others` mark the page's pieces and other lines that no table or figure has taken."""

    def __init__(
        self, lines: Sequence[Line], others: Sequence[Line], angle: float, sheet: Sheet, is_main: bool
    ) -> None:
        self._page = LevelPage(lines, others, angle, sheet, is_main or len(lines) >= _SIDEWAYS_LINES)
        self._is_main = is_main
        self.free = np.ones(len(self._page.lines), np.bool_)
        self.free_others = np.ones(len(others), np.bool_)

    def parts(self, models: StructureModels) -> list[Part]:
        page = self._page
        grids = self._taken(ruled_tables(page))
        grids += self._taken(tables_with_prose(page, np.flatnonzero(self.free)))
        columns = _columns(page, np.flatnonzero(self.free), grids)
        figures = list(self._figures([grid.area for grid in grids])) if self._is_main else []
        insets = {figure: part for figure in figures if (part := self._inset_caption(figure, columns))}
        unruled = self._taken(
            grid for pieces, _ in columns for grid in unruled_tables(page, pieces[self.free[pieces]])
        )
        grids += unruled
        if models.tables:
            known = [*(grid.area for grid in grids), *(figure.area for figure in figures)]
            detected = self._taken(detected_tables(page, known, self.free, models.tables))
            grids = best_grids(page, grids, models.tables) + detected
            unruled += detected
        if unruled:
            columns = _columns(page, np.flatnonzero(self.free), grids)
        tables = [self._table(grid, models) for grid in grids]
        rows = [_rows(page, pieces[self.free[pieces]], pieces is columns[-1][0]) for pieces, _ in columns]
        if not any(rows):
            return _with_figures(
                [tables[number] for _, numbers in columns for number in numbers], figures, insets
            )
        faces = self._typefaces([row for own in (*rows, *(p.rows for p in insets.values())) for row in own])
        floats = [part.area for part in (*tables, *figures)]
        parts: list[Part] = []
        for own, (_, numbers) in zip(rows, columns, strict=True):
            found = Column(page, faces, own).parts(floats) if own else []
            for table in (tables[number] for number in numbers):
                place = next((n for n, part in enumerate(found) if part.area[1] > table.area[1]), len(found))
                found.insert(place, table)
            parts += found
        return with_kinds(page, faces, _with_figures(parts, figures, insets), self._is_main)

    def _typefaces(self, rows: Sequence[TextRow]) -> Typefaces:
        """On a page of tables, their type is the usual one."""
        page = self._page
        sample = np.flatnonzero(~self.free)[:_TYPE_SAMPLE].tolist() if 2 * len(rows) < _TYPE_SAMPLE else []
        return Typefaces(page, [*rows, *(make_row(page.lines, page.pieces, [n], page.frame) for n in sample)])

    def _taken(self, found: Iterable[Grid]) -> list[Grid]:
        """Without any that shares a piece with an earlier one."""
        grids = []
        for grid in list(found):
            pieces = self._page.words.owners[grid.printed.members]
            if self.free[pieces].all():
                self.free[pieces] = False
                grids.append(grid)
        return grids

    def _take_others(self, area: Area) -> list[int]:
        inside = self._page.others_in(area)
        inside = inside[self.free_others[inside]]
        self.free_others[inside] = False
        return list(inside.tolist())

    def _table(self, grid: Grid, models: StructureModels) -> Part:
        marks = lone_marks(self._page, grid, models.recogniser) if models.recogniser else {}
        return table_part(self._page, grid, self._take_others(grid.area), marks)

    def _figures(self, tables: Sequence[Area]) -> Iterator[Part]:
        page = self._page
        for area, labels in find_illustrations(page, tables):
            # The rules of a sideways table are no drawing.
            if len(page.others_in(area)) >= max(2 * _SIDEWAYS_LINES, 3 * len(labels)):
                continue
            labels = labels[self.free[labels]]
            self.free[labels] = False
            lines = [row.line for row in _rows(page, labels, is_last=True)]
            lines += [page.others[index] for index in self._take_others(area)]
            yield Part("figure", area, lines, box=page.frame.page_boxes([area])[0])

    def _inset_caption(self, figure: Part, columns: Sequence[tuple[Indices, list[int]]]) -> Part | None:
        page = self._page
        for pieces, _ in columns:
            if len(own := inset_caption(page, figure.area, pieces[self.free[pieces]])):
                self.free[own] = False
                return replace(Part.of(_rows(page, own, True), object(), figure.area[::2]), kind="caption")
        return None


def _columns(page: LevelPage, free: Indices, grids: Sequence[Grid]) -> list[tuple[Indices, list[int]]]:
    """The pieces and the tables of each column. A table's lines count as text that no gutter can cross."""
    if len(free) == len(page.lines):
        return [(region, []) for region in regions(page.pieces)]
    half = page.unit / 2
    owners = [number for number, grid in enumerate(grids) for _ in grid.printed.lines]
    bars = [
        (grid.xs[0], level_of(line) - half, grid.xs[-1], level_of(line) + half)
        for grid in grids
        for line in grid.printed.lines
    ]
    texts = [*(page.pieces.texts[index] for index in free.tolist()), *[_BAR] * len(bars)]
    columns, placed = [], set[int]()
    for region in regions(Pieces(texts, np.vstack((page.boxes[free], bars)), page.pieces.rules)):
        tables = {owners[index - len(free)] for index in region.tolist() if index >= len(free)} - placed
        placed |= tables
        columns.append((free[region[region < len(free)]], sorted(tables)))
    return columns


def _rows(page: LevelPage, pieces: Indices, is_last: bool) -> list[TextRow]:
    members = row_members(page.pieces, pieces)
    if members and not is_last and is_dateline(page.pieces, members):
        members[-1:] = [[piece] for piece in members[-1]]
    return [make_row(page.lines, page.pieces, row, page.frame) for row in members]


def _with_figures(parts: list[Part], figures: Sequence[Part], captions: Mapping[Part, Part]) -> list[Part]:
    """Put each figure next to the nearest text of its column: before it if that is below, else after it."""
    for figure in sorted(figures, key=lambda figure: figure.area[1]):
        _, top, _, bottom = figure.area
        places: list[tuple[float, int]] = []
        for number, part in enumerate(parts):
            if not part.shares_column(figure):
                continue
            if part.area[1] > (top + bottom) / 2:
                places.append((abs(part.area[1] - bottom), number))
            else:
                # A masthead above several columns says little of where in their order a figure belongs.
                places.append((abs(top - part.area[3]) + (bottom - top) * (len(part.lines) == 1), number + 1))
        place = min(places, default=(0, len(parts)))[1]
        parts[place:place] = [figure, captions[figure]] if figure in captions else [figure]
    return parts
