"""A table's rows and columns, the cells that join them, and the words in each."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pagemill.ocr.structure.sheet import Area
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines

# A row and a column.
Slot = tuple[int, int]


@dataclass(eq=False)
class GridCell:
    """The rows and columns of a cell, and its phrases from top to bottom."""

    rows: range
    columns: range
    phrases: list[Phrase] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(phrase.text for phrase in self.phrases)


@dataclass(frozen=True, eq=False)
class Grid:
    """`xs` and `ys` are the borders of the columns and rows, with the outer ones. Cells come row by row."""

    printed: PrintedLines
    xs: Sequence[float]
    ys: Sequence[float]
    cells: Sequence[GridCell]
    header_rows: int

    @property
    def area(self) -> Area:
        return self.xs[0], self.ys[0], self.xs[-1], self.ys[-1]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ys) - 1, len(self.xs) - 1

    def area_of(self, cell: GridCell) -> Area:
        xs, ys = self.xs, self.ys
        return xs[cell.columns.start], ys[cell.rows.start], xs[cell.columns.stop], ys[cell.rows.stop]

    def slot_at(self, x: float, y: float) -> Slot:
        return bisect(self.ys[1:-1], y), bisect(self.xs[1:-1], x)

    def by_slot(self) -> dict[Slot, GridCell]:
        return {(row, column): cell for cell in self.cells for row in cell.rows for column in cell.columns}


def make_grid(
    printed: PrintedLines,
    xs: Sequence[float],
    ys: Sequence[float],
    placed: Iterable[tuple[Slot, Phrase]],
    joins_right: set[Slot],
    joins_down: set[Slot],
    header_rows: int,
) -> Grid:
    """Join slots as far as that leaves rectangles, and drop the borders that then part nothing."""
    cells: list[GridCell] = []
    owners: dict[Slot, GridCell] = {}
    for row in range(len(ys) - 1):
        for column in range(len(xs) - 1):
            if (row, column) in owners:
                continue
            right, bottom = column + 1, row + 1
            while (row, right - 1) in joins_right and (row, right) not in owners:
                right += 1
            while (
                all((bottom - 1, c) in joins_down for c in range(column, right))
                and all((bottom, c) in joins_right for c in range(column, right - 1))
                and not {(bottom, column - 1), (bottom, right - 1)} & joins_right
            ):
                bottom += 1
            cells.append(GridCell(range(row, bottom), range(column, right)))
            owners |= {(r, c): cells[-1] for r in range(row, bottom) for c in range(column, right)}
    for slot, phrase in placed:
        owners[slot].phrases.append(phrase)
    rows = sorted({cell.rows.start for cell in cells} | {len(ys) - 1})
    columns = sorted({cell.columns.start for cell in cells} | {len(xs) - 1})
    for cell in cells:
        cell.rows = range(rows.index(cell.rows.start), rows.index(cell.rows.stop))
        cell.columns = range(columns.index(cell.columns.start), columns.index(cell.columns.stop))
    header_rows = sum(row < header_rows for row in rows)
    return Grid(printed, [xs[n] for n in columns], [ys[n] for n in rows], cells, header_rows)
