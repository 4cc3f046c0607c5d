"""A table's lines and cells as a result holds them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from pagemill.ocr.scripts import is_cjk
from pagemill.ocr.structure.gutter_split import line_part
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.rows import join_lines
from pagemill.ocr.structure.tables.grid import Grid, GridCell
from pagemill.results import Cell, Line, WordSpan


def table_part(page: LevelPage, grid: Grid, turned: Sequence[int]) -> Part:
    """`turned` are those of `page.others` that stand in the table, as the heads of narrow columns do."""
    by_slot = grid.by_slot()
    words = _words_by_line(page, grid)
    lines: list[Line] = []
    spans: dict[GridCell, list[WordSpan]] = {cell: [] for cell in grid.cells}
    texts: dict[GridCell, list[str]] = {cell: [] for cell in grid.cells}
    labels: dict[GridCell, list[Line]] = {cell: [] for cell in grid.cells}
    for index in sorted(turned, key=lambda index: _reading_place(page, index)):
        left, top, right, bottom = page.other_boxes[index].tolist()
        labels[by_slot[grid.slot_at((left + right) / 2, (top + bottom) / 2)]].append(page.others[index])
    for _, group in groupby(grid.cells, lambda cell: cell.rows.start):
        row = list(group)
        for printed in _printed_order(row, words):
            start = 0
            for cell, indices in printed:
                spans[cell].append((str(len(lines)), start, start + len(indices)))
                texts[cell].append(" ".join(filter(None, (page.words.texts[index] for index in indices))))
                start += len(indices)
            lines.append(_line_of(page, [index for _, indices in printed for index in indices]))
        for cell in row:
            for label in labels[cell]:
                spans[cell].append((str(len(lines)), 0, len(label.words)))
                texts[cell].append(label.text)
                lines.append(label)
    *boxes, whole = page.frame.page_boxes([*map(grid.area_of, grid.cells), grid.area])
    cells = [
        Cell(
            cell.rows.start,
            cell.columns.start,
            len(cell.rows),
            len(cell.columns),
            cell.rows.start < grid.header_rows,
            _joined(texts[cell]),
            box,
            tuple(spans[cell]),
        )
        for cell, box in zip(grid.cells, boxes, strict=True)
    ]
    return Part("table", grid.area, lines, box=whole, cells=cells, is_certain=grid.is_certain)


def _reading_place(page: LevelPage, index: int) -> float:
    """Lines that run upwards follow each other rightwards, and those that run downwards leftwards."""
    start, end = page.frame.from_page(np.array(page.others[index].quad[:2], np.float64))
    return float(start[0] if end[1] < start[1] else -start[0])


def _words_by_line(page: LevelPage, grid: Grid) -> dict[GridCell, dict[int, list[int]]]:
    """Each cell's words, by the number of their printed line. Leaders go with the word before them."""
    numbers = {
        index: n for n, line in enumerate(grid.printed.lines) for phrase in line for index in phrase.words
    }
    owners = {index: cell for cell in grid.cells for phrase in cell.phrases for index in phrase.words}
    words, written = page.words, np.array(list(owners))
    found: dict[GridCell, dict[int, list[int]]] = {cell: {} for cell in grid.cells}
    for index in grid.printed.members.tolist():
        near = index
        if index not in owners:
            across = words.x[index] - words.x[written]
            distances = np.where(across > 0, across, -3 * across) + 100 * np.abs(
                words.y[index] - words.y[written]
            )
            near = int(written[distances.argmin()])
        found[owners[near]].setdefault(numbers[near], []).append(index)
    return {
        cell: {n: sorted(own[n], key=lambda index: words.x[index]) for n in sorted(own)}
        for cell, own in found.items()
    }


def _printed_order(
    row: Sequence[GridCell], words: dict[GridCell, dict[int, list[int]]]
) -> Iterator[list[tuple[GridCell, list[int]]]]:
    """A row's lines run across it, unless that would interleave two cells of several lines."""
    if sum(len(words[cell]) > 1 for cell in row) > 1:
        yield from ([(cell, indices)] for cell in row for indices in words[cell].values())
        return
    for number in sorted({number for cell in row for number in words[cell]}):
        yield [(cell, words[cell][number]) for cell in row if number in words[cell]]


def _line_of(page: LevelPage, indices: Sequence[int]) -> Line:
    parts = []
    for owner, group in groupby(indices, lambda index: int(page.words.owners[index])):
        piece = page.lines[owner]
        words = tuple(piece.words[index - page.words.firsts[owner]] for index in group)
        parts.append(piece if words == piece.words else line_part(np.array(piece.quad, np.float64), words))
    return join_lines(parts, page.frame)


def _joined(lines: Sequence[str]) -> str:
    """A cell's lines as one. A hyphen stays, as few of those in tables are the printer's."""
    text = ""
    for line in filter(None, lines):
        is_broken = len(text) > 2 and text[-1] in "-/" and text[-2].isalnum()
        text += line if not text or is_broken or (is_cjk(text[-1]) and is_cjk(line[0])) else f" {line}"
    return text
