"""Whether a grid is a table, and not columns of prose, a list, a formula, a chart or a page of notices."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.structure.tables.grid import Grid, GridCell
from pagemill.ocr.structure.tables.phrases import Phrase, is_number
from pagemill.ocr.structure.tables.records import goes_on
from pagemill.ocr.structure.wording import is_formula, is_marker


def is_table(grid: Grid, is_framed: bool) -> bool:
    """`is_framed` says that rules, a caption or a model mark the area out, so its words need prove less."""
    height, width = grid.shape
    filled = [cell for cell in grid.cells if cell.phrases]
    counts = np.bincount([cell.rows.start for cell in filled], minlength=height)
    full_rows, share = int((counts > 1).sum()), len(filled) / len(grid.cells)
    if min(height, width) < 2 or not full_rows:
        return False
    columns = [[cell for cell in filled if cell.columns.start == n] for n in range(width)]
    running = [column for column in columns if _is_running_text(column, grid.printed.unit)]
    if is_framed and _is_fully_ruled(grid):
        # A form that is blank still names its columns, and a chart's grid does not.
        is_named = counts[0] >= max(2, 0.7 * width)
        return (is_named or (full_rows > 1 and share >= 0.3)) and sum(map(_is_article, running)) < 2
    if full_rows < max(2 if is_framed else 3, 0.4 * height) or share < 0.3 or not _is_regular(grid, columns):
        return False
    values = [column for column in columns if _holds(column, is_number, full_rows)]
    keys = [column for column in columns if _holds(column, lambda text: len(text.split()) <= 3, full_rows)]
    has_header = is_framed and grid.header_rows > 0 and counts[grid.header_rows - 1] > 1
    if not (values or keys):
        return bool(has_header and not running)
    if len(running) > 1 and not (has_header and (values or columns[0] in keys)):
        return False
    if width == 2 and not has_header and columns[1] not in values and _are_markers(columns[0]):
        return False
    if is_framed:
        return True
    if 3 * sum(is_formula(cell.text) for cell in filled) > len(filled):
        return False
    if width == 2:
        # Numbered verses and paragraphs have figures beside them too, but on few of their lines.
        return bool(values) and full_rows >= max(4, 0.6 * len(grid.printed.lines))
    # A typist who justifies lines leaves gaps that line up, between words of one sentence.
    are_entries = 2 * sum(cell.text[:1].islower() for cell in filled) < len(filled)
    return bool(values) or (full_rows >= 4 and share > 0.7 and are_entries)


def has_column_of_remarks(grid: Grid) -> bool:
    """Whether just one column is running text, and begins afresh in each row as no page's column does."""
    columns = [[c for c in grid.cells if c.phrases and c.columns.start == n] for n in range(grid.shape[1])]
    running = [column for column in columns if _is_running_text(column, grid.printed.unit)]
    return len(running) == 1 and all(cell.text[:1].isupper() for cell in running[0]) and len(running[0]) > 3


def _is_regular(grid: Grid, columns: Sequence[Sequence[GridCell]]) -> bool:
    """Whether it has one size of type, and aligned columns that are in use and that few cells span."""
    unit, heights = grid.printed.unit, grid.printed.words.height[grid.printed.members]
    body = [cell for column in columns for cell in column if cell.rows.start >= grid.header_rows]
    aligned = [_is_aligned(column[1:], unit) for column in columns if len(column) > 2]
    spanning = sum(len(cell.columns) > 1 for cell in body)
    is_even = np.mean(heights > 1.7 * unit) <= 0.1 and 3 * sum(map(bool, columns)) > 2 * len(columns)
    return bool(is_even and sum(aligned) >= 0.6 * len(aligned) and spanning <= 0.15 * len(body))


def _are_markers(column: Sequence[GridCell]) -> bool:
    """Whether a column only marks the items of a list, or counts lines."""
    texts = [cell.text for cell in column]
    steps = sum(
        a.isdecimal() and b.isdecimal() and b[-1] == str(int(a[-1]) + 1)[-1] for a, b in pairwise(texts)
    )
    return all(map(is_marker, texts)) or (steps > 0.8 * len(texts) and len(texts[0]) < 3)


def _holds(column: Sequence[GridCell], is_such: Callable[[str], bool], full_rows: int) -> bool:
    """Whether most of a column's cells are of a kind, and most rows have one."""
    return sum(is_such(cell.text) for cell in column) >= max(0.6 * len(column), 0.5 * full_rows)


def _is_article(column: Sequence[GridCell]) -> bool:
    return sum(len(cell.phrases) for cell in column) > 12 * len(column)


def _is_fully_ruled(grid: Grid) -> bool:
    """Whether rules run along most borders between rows, and most of those between columns."""
    ruling, reach = grid.printed.ruling, 0.6 * grid.printed.unit
    left, top, right, bottom = grid.area
    rows = [ruling.across(y, left, right, reach) for y in grid.ys[1:-1]]
    columns = [ruling.down(x, top, bottom, reach) for x in grid.xs[1:-1]]
    return sum(rows) > 0.7 * len(rows) and sum(columns) > 0.6 * len(columns)


def _is_running_text(column: Sequence[GridCell], unit: float) -> bool:
    """Whether a column's lines are long, and go on from one to the next."""
    lines: list[Phrase] = []
    for phrase in (phrase for cell in column for phrase in cell.phrases):
        if lines and abs(phrase.y - (last := lines[-1]).y) < unit / 2:
            lines[-1] = Phrase(last.words, f"{last.text} {phrase.text}", last.left, phrase.right, last.y)
        else:
            lines.append(phrase)
    long = {line for line in lines if len(line.text) >= 16 and not line.is_number}
    flows = sum(goes_on(above, line) for above, line in pairwise(lines) if above in long)
    return len(long) >= max(3, 0.4 * len(lines)) and flows >= 0.3 * len(long)


def _is_aligned(column: Sequence[GridCell], unit: float) -> bool:
    """Whether most cells share their left edge, their middle or their right edge with another."""
    edges = np.array([(p.left, p.x, p.right) for p in (cell.phrases[0] for cell in column)])
    shared = (np.abs(edges[:, None] - edges) < 0.5 * unit).sum(axis=1) > max(1, 0.2 * len(column))
    return bool(shared.any(axis=1).mean() >= 0.6)
