"""Whether a grid is a table, and not columns of prose, a list, a formula, a chart or a page of notices."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.structure.ruling import covered
from pagemill.ocr.structure.tables.grid import Grid, GridCell
from pagemill.ocr.structure.tables.phrases import Phrase, is_number
from pagemill.ocr.structure.wording import is_formula, is_marker


def is_table(grid: Grid, is_framed: bool) -> bool:
    """`is_framed` says that rules or a model mark the area out, so that its words need prove less."""
    height, width = grid.shape
    filled = [cell for cell in grid.cells if cell.phrases]
    full_rows = int((np.bincount([cell.rows.start for cell in filled], minlength=1) > 1).sum())
    if min(height, width) < 2 or full_rows < (2 if is_framed else 3) or len(filled) < 0.3 * len(grid.cells):
        return False
    columns = [[cell for cell in filled if cell.columns == range(n, n + 1)] for n in range(width)]
    unit = grid.printed.unit
    if is_framed and _is_fully_ruled(grid):
        return sum(_is_running_text(column) and len(column) < 3 for column in columns) < 2
    heights = grid.printed.words.height[grid.printed.members]
    if np.mean(heights > 1.6 * unit) > 0.1 or full_rows < 0.4 * height:
        return False
    if sum(_is_running_text(column) for column in columns) >= 2:
        return False
    aligned = [_is_aligned(column[1:], unit) for column in columns if len(column) > 2]
    if sum(aligned) < 0.6 * len(aligned) or np.mean([len(c.columns) > 1 for c in filled]) > 0.3:
        return False
    if is_framed:
        return True
    values = [
        column for column in columns if 2 * sum(is_number(cell.text) for cell in column) > len(column) > 2
    ]
    is_list = all(is_marker(cell.text) for cell in columns[0]) and len(values) <= 1 and width == 2
    if is_list or 3 * sum(is_formula(cell.text) for cell in filled) > len(filled):
        return False
    if width == 2:
        # Numbered verses and paragraphs have figures beside them too, but on few of their lines.
        return bool(values) and full_rows >= max(4, 0.6 * len(grid.printed.lines))
    return bool(values) or (full_rows >= 4 and len(filled) > 0.7 * len(grid.cells))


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
    long = [phrase for phrase in phrases if len(phrase.text) >= 16 and not phrase.is_number]
    if len(long) < max(3, len(phrases) / 2):
        return False
    widest = np.quantile([phrase.right - phrase.left for phrase in long], 0.9)
    flows = sum(_flows(above, phrase, float(widest)) for above, phrase in pairwise(phrases))
    return flows >= 0.35 * (len(phrases) - 1)


def _flows(above: Phrase, phrase: Phrase, width: float) -> bool:
    is_full = above.right - above.left > 0.75 * width
    return is_full and (phrase.text[:1].islower() or above.text.endswith(("-", ",")))


def _is_aligned(column: Sequence[GridCell], unit: float) -> bool:
    """Whether most cells share their left edge, their middle or their right edge with another."""
    edges = np.array([(p.left, p.x, p.right) for p in (cell.phrases[0] for cell in column)])
    shared = (np.abs(edges[:, None] - edges) < 0.5 * unit).sum(axis=1) > max(1, 0.2 * len(column))
    return bool(shared.any(axis=1).mean() >= 0.6)
