"""Whether a grid is a table, and not columns of prose, a list, a formula, a chart or a page of notices."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.structure.ruling import covered
from pagemill.ocr.structure.tables.grid import Grid, GridCell
from pagemill.ocr.structure.tables.phrases import is_number
from pagemill.ocr.structure.tables.records import goes_on
from pagemill.ocr.structure.wording import is_formula, is_marker


def is_table(grid: Grid, is_framed: bool) -> bool:
    """`is_framed` says that rules or a model mark the area out, so that its words need prove less."""
    height, width = grid.shape
    filled = [cell for cell in grid.cells if cell.phrases]
    counts = np.bincount([cell.rows.start for cell in filled], minlength=1)
    full_rows = int((counts > 1).sum())
    if min(height, width) < 2 or not full_rows:
        return False
    columns = [[cell for cell in filled if cell.columns.start == n] for n in range(width)]
    running = [column for column in columns if _is_running_text(column)]
    if is_framed and _is_fully_ruled(grid):
        # A form that is blank still names its columns, and a chart's grid does not.
        is_filled = full_rows > 1 and len(filled) >= 0.3 * len(grid.cells)
        return (is_filled or counts[0] >= max(2, 0.7 * width)) and sum(map(_is_article, running)) < 2
    if full_rows < max(2 if is_framed else 3, 0.4 * height) or len(filled) < 0.3 * len(grid.cells):
        return False
    unit, heights = grid.printed.unit, grid.printed.words.height[grid.printed.members]
    body = [cell for cell in filled if cell.rows.start >= grid.header_rows]
    aligned = [_is_aligned(column[1:], unit) for column in columns if len(column) > 2]
    if (
        np.mean(heights > 1.7 * unit) > 0.1
        or sum(aligned) < 0.6 * len(aligned)
        or sum(len(cell.columns) > 1 for cell in body) > 0.15 * len(body)
    ):
        return False
    values = [column for column in columns if _holds(column, is_number, full_rows)]
    keys = [column for column in columns if _holds(column, lambda text: len(text.split()) <= 3, full_rows)]
    if not (values or keys):
        return is_framed and not running and grid.header_rows > 0 and counts[grid.header_rows - 1] > 1
    if len(running) > 1 and not (is_framed and grid.header_rows and columns[0] in keys):
        return False
    if is_framed:
        return True
    is_list = all(is_marker(cell.text) for cell in columns[0]) and len(values) <= 1 and width == 2
    if is_list or 3 * sum(is_formula(cell.text) for cell in filled) > len(filled):
        return False
    if width == 2:
        # Numbered verses and paragraphs have figures beside them too, but on few of their lines.
        return bool(values) and full_rows >= max(4, 0.6 * len(grid.printed.lines))
    # A typist who justifies lines leaves gaps that line up, between words of one sentence.
    are_entries = 2 * sum(cell.text[:1].islower() for cell in filled) < len(filled)
    return bool(values) or (full_rows >= 4 and len(filled) > 0.7 * len(grid.cells) and are_entries)


def _holds(column: Sequence[GridCell], is_such: Callable[[str], bool], full_rows: int) -> bool:
    """Whether most of a column's cells are of a kind, and most rows have one."""
    return sum(is_such(cell.text) for cell in column) >= max(0.6 * len(column), 0.5 * full_rows)


def _is_article(column: Sequence[GridCell]) -> bool:
    return sum(len(cell.phrases) for cell in column) > 12 * len(column)


def _is_fully_ruled(grid: Grid) -> bool:
    """Whether rules run along most borders between rows, and most of those between columns."""
    ruling, reach = grid.printed.ruling, 0.6 * grid.printed.unit
    left, top, right, bottom = grid.area
    rows = [covered(ruling.level, y - reach, y + reach, left, right) for y in grid.ys[1:-1]]
    columns = [covered(ruling.upright, x - reach, x + reach, top, bottom) for x in grid.xs[1:-1]]
    return bool(np.mean(rows) > 0.7 and np.mean(columns) > 0.6)


def _is_running_text(column: Sequence[GridCell]) -> bool:
    """Whether a column's lines are long, and go on from one to the next."""
    phrases = [phrase for cell in column for phrase in cell.phrases]
    long = {phrase for phrase in phrases if len(phrase.text) >= 16 and not phrase.is_number}
    flows = sum(goes_on(above, phrase) for above, phrase in pairwise(phrases) if above in long)
    return len(long) >= max(3, 0.4 * len(phrases)) and flows >= 0.3 * len(long)


def _is_aligned(column: Sequence[GridCell], unit: float) -> bool:
    """Whether most cells share their left edge, their middle or their right edge with another."""
    edges = np.array([(p.left, p.x, p.right) for p in (cell.phrases[0] for cell in column)])
    shared = (np.abs(edges[:, None] - edges) < 0.5 * unit).sum(axis=1) > max(1, 0.2 * len(column))
    return bool(shared.any(axis=1).mean() >= 0.6)
