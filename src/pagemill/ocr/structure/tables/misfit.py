"""How far a grid is at odds with the rules and the words that it lies on."""

from itertools import pairwise

from pagemill.ocr.structure.tables.grid import Grid, GridCell
from pagemill.ocr.structure.tables.records import goes_on

# The share of cells in conflict from which a table is flagged.
UNCERTAIN = 0.04


def misfit(grid: Grid) -> float:
    """Conflicts for each cell with text. A row or a column that is one too many counts as its cells do."""
    filled = [cell for cell in grid.cells if cell.phrases]
    conflicts = sum(_is_several(grid, cell) or _is_cut(grid, cell) for cell in filled)
    conflicts += _parted_phrases(grid) + _parted_cells(grid)
    return conflicts / max(len(filled), 1)


def _is_several(grid: Grid, cell: GridCell) -> bool:
    """Whether a rule parts a cell's words, or it holds values that stand apart."""
    words, ruling, unit = grid.printed.words, grid.printed.ruling, grid.printed.unit
    own = [index for phrase in cell.phrases for index in phrase.words]
    x, y, reach = words.x[own].tolist(), words.y[own].tolist(), 1.5 * grid.printed.character
    first, last, highest, lowest = (
        min(words.left[own].tolist()),
        max(words.right[own].tolist()),
        min(y),
        max(y),
    )
    start, end = min(*x, first + reach), max(*x, last - reach)
    if ruling.upright_between(start, end, highest - unit / 2, lowest + unit / 2) > 0.7:
        return True
    if ruling.level_between(highest + unit / 3, lowest - unit / 3, first, last) > 0.9:
        return True
    if cell.rows.start < grid.header_rows or not all(phrase.is_number for phrase in cell.phrases):
        return False
    left, top, right, bottom = grid.area_of(cell)
    is_boxed = all(ruling.down(border, top, bottom, 0.6 * unit) > 0.5 for border in (left, right))
    for a, b in pairwise(cell.phrases):
        is_beside = not is_boxed and b.left - a.right > 2 * unit and min(len(a.text), len(b.text)) > 1
        if is_beside or (b.y - a.y > unit / 2 and not goes_on(a, b)):
            return True
    return False


def _is_cut(grid: Grid, cell: GridCell) -> bool:
    """Whether a border runs through a cell's words, or values run across the columns of the body."""
    left, _, right, _ = grid.area_of(cell)
    reach = 1.5 * grid.printed.character
    if any(phrase.left < left - reach or phrase.right > right + reach for phrase in cell.phrases):
        return _has_neighbour(grid, cell)
    is_body = cell.rows.start >= grid.header_rows
    return is_body and len(cell.columns) > 1 and cell.columns.start > 0 and cell.phrases[0].is_number


def _has_neighbour(grid: Grid, cell: GridCell) -> bool:
    return any(
        other.phrases
        and other.rows == cell.rows
        and (other.columns.start == cell.columns.stop or other.columns.stop == cell.columns.start)
        for other in grid.cells
    )


def _parted_phrases(grid: Grid) -> int:
    """Words that only a space parts, in different cells with no rule between."""
    printed, count = grid.printed, 0
    owners = {phrase: cell for cell in grid.cells for phrase in cell.phrases}
    for line in printed.lines:
        for a, b in pairwise(line):
            if owners[a] is not owners[b] and b.left - a.right < 0.9 * printed.character:
                count += printed.ruling.upright_between(a.x, b.x, a.y - 1, a.y + 1) < 0.5
    return count


def _parted_cells(grid: Grid) -> int:
    """Cells that only go on with those above, in a row that has nothing else; and rows that are askew."""
    by_slot, count, unit = grid.by_slot(), 0, grid.printed.unit
    rows: dict[int, list[GridCell]] = {}
    for cell in grid.cells:
        if cell.phrases:
            rows.setdefault(cell.rows.start, []).append(cell)
    for number, row in rows.items():
        y = grid.ys[number]
        if (
            not number
            or grid.printed.ruling.level_between(y - unit / 2, y + unit / 2, grid.xs[0], grid.xs[-1]) > 0.5
        ):
            continue
        pairs = [(by_slot[number - 1, cell.columns.start].phrases, cell.phrases) for cell in row]
        if all(above and goes_on(above[-1], own[0]) for above, own in pairs):
            count += len(row)
    numbers = {phrase: cell.rows for cell in grid.cells for phrase in cell.phrases}
    for line in grid.printed.lines:
        spanned = [numbers[phrase] for phrase in line]
        count += max(own.start for own in spanned) >= min(own.stop for own in spanned)
    return count
