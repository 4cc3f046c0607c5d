"""A table's lines and cells as a result holds them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pagemill.cell_text import cell_line_text, join_cell_lines
from pagemill.ocr.structure.gutter_split import line_part
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.rows import join_lines
from pagemill.ocr.structure.tables.grid import Grid, GridCell
from pagemill.ocr.structure.tables.misfit import UNCERTAIN, misfit
from pagemill.ocr.structure.tables.phrases import is_number, level_of
from pagemill.results import Cell, Line, WordSpan


@dataclass(frozen=True)
class _CellLine:
    """What a cell has of one printed line. A line that runs another way is numbered after all those."""

    cell: GridCell
    number: int
    parts: Sequence[Line]
    text: str


def table_part(
    page: LevelPage, grid: Grid, turned: Sequence[int], marks: Mapping[GridCell, Line | None]
) -> Part:
    """`turned` are those of `page.others` that stand in the table, as the heads of narrow columns do."""
    contents = [*_level_lines(page, grid), *_turned_lines(page, grid, turned), *_marks(page, grid, marks)]
    contents.sort(key=lambda own: (own.cell.rows.start, own.cell.columns.start, own.number))
    lines: list[Line] = []
    spans: dict[GridCell, list[WordSpan]] = {cell: [] for cell in grid.cells}
    texts: dict[GridCell, list[str]] = {cell: [] for cell in grid.cells}
    for _, row in groupby(contents, lambda own: own.cell.rows.start):
        for printed in _printed_order(list(row)):
            start = 0
            for own in printed:
                end = start + sum(len(part.words) for part in own.parts)
                spans[own.cell].append((str(len(lines)), start, end))
                texts[own.cell].append(own.text)
                start = end
            lines.append(join_lines([part for own in printed for part in own.parts], page.frame))
    *boxes, whole = page.frame.page_boxes([*map(grid.area_of, grid.cells), grid.area])
    cells = [
        Cell(
            cell.rows.start,
            cell.columns.start,
            len(cell.rows),
            len(cell.columns),
            cell.rows.start < grid.header_rows,
            join_cell_lines(texts[cell]),
            box,
            tuple(spans[cell]),
        )
        for cell, box in zip(grid.cells, boxes, strict=True)
    ]
    is_certain = misfit(grid) < UNCERTAIN and all(line or texts[cell] for cell, line in marks.items())
    return Part("table", grid.area, lines, box=whole, cells=cells, is_certain=is_certain)


def _level_lines(page: LevelPage, grid: Grid) -> Iterator[_CellLine]:
    """Leaders go with the word before them."""
    numbers = {i: n for n, line in enumerate(grid.printed.lines) for phrase in line for i in phrase.words}
    owners = {index: cell for cell in grid.cells for phrase in cell.phrases for index in phrase.words}
    words, members, written = page.words, grid.printed.members, np.array(list(owners))
    found: dict[tuple[GridCell, int], list[int]] = {}
    for index in members[words.x[members].argsort(kind="stable")].tolist():
        near = index
        if index not in owners:
            across, down = words.x[index] - words.x[written], words.y[index] - words.y[written]
            near = int(written[(np.maximum(across, -3 * across) + 100 * np.abs(down)).argmin()])
        found.setdefault((owners[near], numbers[near]), []).append(index)
    for (cell, number), indices in found.items():
        parts = list(_parts(page, indices))
        printed = [word.text for part in parts for word in part.words]
        yield _CellLine(cell, number, parts, cell_line_text(printed))


def _parts(page: LevelPage, indices: Sequence[int]) -> Iterator[Line]:
    for owner, group in groupby(indices, page.words.owners.item):
        piece, first = page.lines[owner], page.words.firsts.item(owner)
        words = tuple([piece.words[index - first] for index in group])
        yield piece if words == piece.words else line_part(piece.quad, words)


def _turned_lines(page: LevelPage, grid: Grid, turned: Sequence[int]) -> Iterator[_CellLine]:
    def place(index: int) -> float:
        """Lines that run upwards follow each other rightwards, and those that run downwards leftwards."""
        start, end = page.frame.from_page(np.array(page.others[index].quad[:2], np.float64))
        return float(start[0] if end[1] < start[1] else -start[0])

    by_slot = grid.by_slot()
    for number, index in enumerate(sorted(turned, key=place), len(grid.printed.lines)):
        (left, top, right, bottom), line = page.other_boxes[index].tolist(), page.others[index]
        yield _CellLine(
            by_slot[grid.slot_at((left + right) / 2, (top + bottom) / 2)], number, [line], line.text
        )


def _marks(page: LevelPage, grid: Grid, marks: Mapping[GridCell, Line | None]) -> Iterator[_CellLine]:
    levels = np.array([level_of(line) for line in grid.printed.lines])
    for cell, line in marks.items():
        if line:
            y = page.frame.from_page(np.array(line.quad, np.float64))[:, 1].mean()
            yield _CellLine(cell, int(np.abs(levels - y).argmin()), [line], line.text)


def _printed_order(row: Sequence[_CellLine]) -> list[list[_CellLine]]:
    """A row's lines run across it, unless that would interleave the words of two cells."""
    worded = Counter(own.cell for own in row if not is_number(own.text))
    if sum(count > 1 for count in worded.values()) > 1:
        return [[own] for own in row]
    return [[own for own in row if own.number == number] for number in sorted({own.number for own in row})]
