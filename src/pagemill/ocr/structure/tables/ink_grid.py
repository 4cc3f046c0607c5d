"""A table's grid from its printed rules and the gaps between its words."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.structure.ruling import covered
from pagemill.ocr.structure.sheet import Area, enclosing
from pagemill.ocr.structure.tables.grid import Grid, Slot, make_grid
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines, level_of
from pagemill.ocr.structure.tables.records import PrintedLine, Records, goes_on
from pagemill.ocr.structure.tables.separators import column_extents, find_separators

_MOST_HEADER_LINES = 9


def grid_from_ink(printed: PrintedLines, area: Area) -> Grid:
    return _Builder(printed, enclosing(area, printed.area)).grid()


class _Builder:
    def __init__(self, printed: PrintedLines, area: Area) -> None:
        self.printed, self.area, self.unit = printed, area, printed.unit
        levels = [phrase.y for phrase in printed.phrases]
        places = np.sort(printed.ruling.level[:, 0])
        places = places[(places > min(levels)) & (places < max(levels))]
        groups = np.split(places, np.flatnonzero(np.diff(places) > 0.6 * self.unit) + 1)
        self.rule_ys = [float(group[0] + group[-1]) / 2 for group in groups if len(group)]
        self.header_end = self._header_end()
        self.separators = find_separators(printed, self.header_end)
        self.xs = [area[0], *(separator.x for separator in self.separators), area[2]]
        self.columns = range(len(self.xs) - 1)
        self._phrases = printed.phrases
        found = column_extents(self._phrases, len(self.columns))
        self.extents = [
            own if own[0] < own[1] else (self.xs[n], self.xs[n + 1]) for n, own in enumerate(found)
        ]
        self.rule_ys = [y for y in self.rule_ys if self._parts_rows(y)]

    def grid(self) -> Grid:
        ys = [self.area[1]]
        rows: list[list[Phrase]] = []
        for top, row in self._rows():
            if rows:
                ys.append(max(top, ys[-1]))
            rows.append([phrase for line in row for phrase in line])
        ys.append(self.area[3])
        header_rows = min(sum(y < self.header_end + 1 for y in ys[1:]), len(rows) - 1)
        joins_right = {
            (number, column)
            for number, row in enumerate(rows)
            for column in self._joined_columns(
                row,
                ys[number],
                ys[number + 1],
                number < header_rows,
                [p for own in rows[number + 1 : header_rows][:1] for p in own],
            )
        }
        joins_down = set(self._joined_rows(rows, ys, header_rows, joins_right))
        # The headings of grouped columns have their own row beneath, whatever rule comes first.
        while 0 < header_rows < len(rows) - 1 and self._is_grouping(rows, header_rows, joins_right):
            header_rows += 1
        placed = [((number, phrase.first), phrase) for number, row in enumerate(rows) for phrase in row]
        return make_grid(self.printed, self.xs, ys, placed, joins_right, joins_down, header_rows)

    def _header_end(self) -> float:
        """The first rule across the table; or else the last line before the values, if it differs from them."""
        lines, (left, _, right, _) = self.printed.lines, self.printed.area
        valued = [len(line) > 1 and 2 * sum(p.is_number for p in line[1:]) >= len(line) for line in lines]
        for y in self.rule_ys:
            above = sum(level_of(line) < y for line in lines)
            if (
                above > _MOST_HEADER_LINES
                or sum(valued[:above]) > 2
                or sum(valued[:above]) > sum(valued[above:]) > 0
            ):
                break
            is_title = all(len(line) == 1 and line[0].left < (left + right) / 2 for line in lines[:above])
            is_across = (
                covered(self.printed.ruling.level, y - self.unit / 2, y + self.unit / 2, left, right) > 0.85
            )
            starts = (
                covered(
                    self.printed.ruling.level,
                    y - self.unit / 2,
                    y + self.unit / 2,
                    left,
                    left + 3 * self.unit,
                )
                > 0.3
            )
            if (
                is_across
                and starts
                and (not is_title or y == self.rule_ys[-1] or valued[above : above + 1] == [True])
            ):
                return y
        count = valued.index(True) if 2 * sum(valued) >= len(lines) else 0
        while count and len(lines[count - 1]) == 1 and lines[count - 1][0].left < left + self.unit:
            count -= 1
        if 0 < count <= _MOST_HEADER_LINES:
            return (level_of(lines[count - 1]) + level_of(lines[count])) / 2
        return -np.inf

    def _is_ruled(self, y: float, column: int) -> bool:
        reach = self.unit / 2
        return covered(self.printed.ruling.level, y - reach, y + reach, *self.extents[column]) > 0.55

    def _parts_rows(self, y: float) -> bool:
        """Whether there is a rule, and not a long dash that stands for a value in the middle of a row."""
        beside = sum(abs(phrase.y - y) < self.unit / 3 for phrase in self._phrases)
        return sum(self._is_ruled(y, column) for column in self.columns) > max(beside - 1, 0)

    def _rows(self) -> Iterator[tuple[float, list[PrintedLine]]]:
        """The top of each row, and its lines."""
        cuts = sorted({*self.rule_ys, self.header_end} - {-np.inf})
        bands: list[list[PrintedLine]] = [[] for _ in range(len(cuts) + 1)]
        for line in self.printed.lines:
            places = [bisect(cuts, phrase.y) for phrase in line]
            for own in set(places):
                bands[own].append([p for p, place in zip(line, places, strict=True) if place == own])
        tops = [self.area[1], *cuts]
        body = [band for top, band in zip(tops, bands, strict=True) if top >= self.header_end and band]
        records = Records(self.printed, self.extents, [line for band in body for line in band])
        several = [records.are_several(band) for band in body]
        has_row_rules = len(body) >= (2 if self._is_lattice else 3) and 2 * sum(several) < len(body)
        for top, bottom, band in zip(tops, [*cuts, self.area[3]], bands, strict=True):
            if not band:
                # A blank row of a form. A narrower band is the space within a double rule.
                if self._is_lattice and has_row_rules and bottom - top > self.unit:
                    yield top, []
                continue
            if top < self.header_end:
                rows = self._header_rows(band)
            elif has_row_rules and not records.are_several(band):
                rows = [band]
            else:
                rows = records.split(band)
            yield top, rows[0]
            for above, row in pairwise(rows):
                yield (level_of(above[-1]) + level_of(row[0])) / 2, row

    @property
    def _is_lattice(self) -> bool:
        return 2 * sum(separator.is_ruled for separator in self.separators) > len(self.separators)

    @staticmethod
    def _header_rows(band: Sequence[PrintedLine]) -> list[list[PrintedLine]]:
        """A heading over several columns ends its row, where others stand beneath it."""
        rows = [[band[0]]]
        for line in band[1:]:
            spanning = [phrase for above in rows[-1] for phrase in above if phrase.first < phrase.last]
            if any(sum(over.first <= p.first <= over.last for p in line) > 1 for over in spanning) or any(
                over.first <= p.first == p.last <= over.last
                and abs(p.x - over.x) > (over.right - over.left) / 4
                for over in spanning
                for p in line
            ):
                rows.append([])
            rows[-1].append(line)
        return rows

    def _joined_columns(
        self, row: Sequence[Phrase], top: float, bottom: float, is_header: bool, under: Sequence[Phrase]
    ) -> set[int]:
        """The columns that are one cell with the next. `under` is the next row, if that is of the header too."""
        joined = {column for phrase in row for column in range(phrase.first, phrase.last)}
        filled = {column for phrase in row for column in range(phrase.first, phrase.last + 1)}
        upright, reach = self.printed.ruling.upright, 0.6 * self.unit
        parted = [covered(upright, s.x - reach, s.x + reach, top, bottom) > 0.4 for s in self.separators]
        if not is_header and not (row and self._is_lattice and self._are_rules(top, bottom)):
            return joined
        open_ = [
            not is_parted and (s.is_ruled or self._is_underlined(column, bottom))
            for column, (s, is_parted) in enumerate(zip(self.separators, parted, strict=True))
        ]
        heads = sorted({(p.first, p.last, p.x) for p in row}, key=lambda head: head[0] - head[1])
        for first, last, x in heads:
            is_bounded = any(open_[max(first - 1, 0) : last + 1])
            own = next(phrase for phrase in row if phrase.x == x)
            heads_group = first > 0 and any(p.first == first and not goes_on(own, p) for p in under)
            if not is_bounded and not (is_header and (first < last or heads_group)):
                continue
            free = [
                not is_parted and (is_open or not is_bounded)
                for is_open, is_parted in zip(open_, parted, strict=True)
            ]
            start, end = first, last
            while start > 0 and start - 1 not in filled and free[start - 1]:
                start -= 1
            while end < len(free) and end + 1 not in filled and free[end]:
                end += 1
            is_closed = is_bounded and not (start and free[start - 1]) and not (end < len(free) and free[end])
            if not is_closed:
                ranges = ((a, b) for a in range(start, first + 1) for b in range(last, end + 1))
                start, end = min(ranges, key=lambda r: self._offset(x, *r) - 0.3 * self.unit * (r[1] - r[0]))
            joined |= set(range(start, end))
            filled |= set(range(start, end + 1))
        return joined

    def _offset(self, x: float, first: int, last: int) -> float:
        return abs(x - (self.extents[first][0] + self.extents[last][1]) / 2)

    def _are_rules(self, top: float, bottom: float) -> bool:
        return all(y in self.rule_ys or y in self.area[1::2] for y in (top, bottom))

    def _is_underlined(self, column: int, y: float) -> bool:
        """Whether a rule that groups columns runs on from this one to the next."""
        place, start, end = self.printed.ruling.level.T
        middles = [sum(self.extents[n]) / 2 for n in (0, column, column + 1, -1)]
        near = (np.abs(place - y) < self.unit / 2) & (start < middles[1]) & (end > middles[2])
        return bool((near & ((start > middles[0]) | (end < middles[3]))).any())

    def _joined_rows(
        self, rows: Sequence[Sequence[Phrase]], ys: Sequence[float], header_rows: int, joins_right: set[Slot]
    ) -> Iterator[Slot]:
        """The slots that are one cell with that below, as no rule parts them where one parts their neighbours."""
        is_row_ruled = 4 * sum(y in self.rule_ys for y in ys[1:-1]) >= 3 * (len(rows) - 1)
        for number, y in enumerate(ys[1:-1]):
            is_header = number + 1 < header_rows
            if not is_header and not (is_row_ruled and y in self.rule_ys and number >= header_rows):
                continue
            for column in self.columns:
                upper, lower = ([p for p in rows[n] if p.first == column] for n in (number, number + 1))
                is_group = {(number, column), (number, column - 1)} & joins_right and not (
                    {(number + 1, column), (number + 1, column - 1)} & joins_right
                )
                are_two = (
                    upper and lower and not is_header and self._are_two(upper[-1], lower[0], rows[number + 1])
                )
                if not (self._is_ruled(y, column) or is_group or are_two):
                    yield number, column

    def _are_two(self, upper: Phrase, lower: Phrase, row: Sequence[Phrase]) -> bool:
        """Labels may have no rules between them where their values do. Each is then level with its row."""
        is_level = any(abs(other.y - lower.y) < self.unit / 4 for other in row if other.first != lower.first)
        is_value = upper.is_number and lower.is_number
        return not self._is_lattice or is_value or (is_level and not goes_on(upper, lower))

    @staticmethod
    def _is_grouping(rows: Sequence[Sequence[Phrase]], number: int, joins_right: set[Slot]) -> bool:
        """Whether a row names the columns under a heading that spans them."""
        under = [p for p in rows[number] if {(number - 1, p.first), (number - 1, p.first - 1)} & joins_right]
        return len(under) > 1 and not any(phrase.is_number for phrase in under) and number < 3
