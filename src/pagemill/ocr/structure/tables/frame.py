"""What rules and gaps say of a table before its rows are known: its header, columns and level rules."""

import numpy as np

from pagemill.ocr.structure.ruling import side_by_side
from pagemill.ocr.structure.sheet import Area
from pagemill.ocr.structure.tables.phrases import PrintedLines, level_of
from pagemill.ocr.structure.tables.separators import column_extents, find_separators

_MOST_HEADER_LINES = 9


class TableFrame:
    """`xs` are the borders of the columns, `extents` how far the text of each reaches, and `rule_ys` the
    level rules between the lines. `header_end` is minus infinity if there is no header.
    """

    def __init__(self, printed: PrintedLines, area: Area) -> None:
        self.printed, self.area, self.unit = printed, area, printed.unit
        levels = [phrase.y for phrase in printed.phrases]
        highest, lowest = min(levels), max(levels)
        groups = side_by_side(printed.ruling.level, highest, lowest, 0.6 * self.unit)
        self.rule_ys = [(group[0][0] + group[-1][0]) / 2 for group in groups]
        self.header_end = self._header_end()
        self.separators = find_separators(printed, self.header_end)
        self.xs = [area[0], *(separator.x for separator in self.separators), area[2]]
        self.columns = range(len(self.xs) - 1)
        found = column_extents(printed.phrases, len(self.columns))
        self.extents = [(a, b) if a < b else (self.xs[n], self.xs[n + 1]) for n, (a, b) in enumerate(found)]
        # A long dash that stands for a value is in the middle of a row, and no rule.
        beside = (np.abs(np.subtract.outer(self.rule_ys, levels)) < self.unit / 3).sum(axis=1).tolist()
        self.rule_ys = [
            y
            for y, count in zip(self.rule_ys, beside, strict=True)
            if sum(self.is_ruled(y, column) for column in self.columns) >= max(count, 1)
        ]

    @property
    def is_lattice(self) -> bool:
        """Whether upright rules part most columns."""
        return 2 * sum(separator.is_ruled for separator in self.separators) > len(self.separators)

    def is_ruled(self, y: float, column: int) -> bool:
        return self.printed.ruling.across(y, *self.extents[column], self.unit / 2) > 0.55

    def _header_end(self) -> float:
        """The first rule across the table; or else the last line before the values."""
        lines, (left, _, right, _) = self.printed.lines, self.printed.area
        valued = [len(line) > 1 and 2 * sum(p.is_number for p in line[1:]) >= len(line) for line in lines]
        for y in self.rule_ys:
            count = sum(level_of(line) < y for line in lines)
            above, below = sum(valued[:count]), sum(valued[count:])
            if count > _MOST_HEADER_LINES or above > 2 or above > below > 0:
                break
            # A rule under the heading of some columns leaves out the first or the last.
            stretches = (left, right), (left, left + 3 * self.unit), (right - 3 * self.unit, right)
            shares = (self.printed.ruling.across(y, start, end, self.unit / 2) for start, end in stretches)
            is_title = all(len(line) == 1 and line[0].left < (left + right) / 2 for line in lines[:count])
            is_last = y == self.rule_ys[-1] or valued[count : count + 1] == [True]
            if min(shares) > 0.6 and (is_last or not is_title):
                return y
        count = valued.index(True) if 2 * sum(valued) >= len(lines) else 0
        while count and len(lines[count - 1]) == 1 and lines[count - 1][0].left < left + self.unit:
            count -= 1
        if 0 < count <= _MOST_HEADER_LINES:
            return (level_of(lines[count - 1]) + level_of(lines[count])) / 2
        return -np.inf
