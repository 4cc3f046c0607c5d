"""The cells that span several rows or columns: where words run on, and where a rule is left out."""

from collections.abc import Iterator, Sequence

import numpy as np

from pagemill.ocr.structure.tables.frame import TableFrame
from pagemill.ocr.structure.tables.grid import Slot
from pagemill.ocr.structure.tables.phrases import Phrase
from pagemill.ocr.structure.tables.records import goes_on


class Spans:
    """`joins_right` and `joins_down` hold the slots that are one cell with their neighbour."""

    def __init__(
        self, frame: TableFrame, rows: Sequence[Sequence[Phrase]], ys: Sequence[float], header_rows: int
    ) -> None:
        self._frame, self._rows, self._ys, self.header_rows = frame, rows, ys, header_rows
        self.joins_right = {(n, column) for n in range(len(rows)) for column in self._joined_columns(n)}
        self.joins_down = set(self._joined_rows())
        # The headings of grouped columns have their own row beneath, whatever rule comes first.
        while 0 < self.header_rows < min(len(rows) - 1, 3) and self._names_columns(self.header_rows):
            self.header_rows += 1

    def _joined_columns(self, number: int) -> set[int]:
        frame, row, (top, bottom) = self._frame, self._rows[number], self._ys[number : number + 2]
        joined = {column for phrase in row for column in range(phrase.first, phrase.last)}
        is_header = number < self.header_rows
        is_boxed = frame.is_lattice and all(y in (*frame.rule_ys, *frame.area[1::2]) for y in (top, bottom))
        if not (row and (is_header or is_boxed)):
            return joined
        filled = {column for phrase in row for column in range(phrase.first, phrase.last + 1)}
        unruled = [
            frame.printed.ruling.down(s.x, top, bottom, 0.6 * frame.unit) < 0.4 for s in frame.separators
        ]
        # Here a rule stops short, or one beneath holds two columns together.
        opened = [
            unruled[column] and (separator.is_ruled or self._is_underlined(column, bottom))
            for column, separator in enumerate(frame.separators)
        ]
        for phrase in sorted(row, key=lambda phrase: phrase.first - phrase.last):
            is_marked = any(opened[max(phrase.first - 1, 0) : phrase.last + 1])
            if is_marked or (is_header and self._may_group(phrase, number)):
                start, end = self._reach(phrase, opened if is_marked else unruled, filled, is_marked)
                joined |= set(range(start, end))
                filled |= set(range(start, end + 1))
        return joined

    def _may_group(self, phrase: Phrase, number: int) -> bool:
        under = self._rows[number + 1] if number + 1 < self.header_rows else ()
        is_over_another = any(own.first == phrase.first and not goes_on(phrase, own) for own in under)
        return phrase.first < phrase.last or (phrase.first > 0 and is_over_another)

    def _reach(
        self, phrase: Phrase, free: Sequence[bool], filled: set[int], is_marked: bool
    ) -> tuple[int, int]:
        """A heading's first and last column: all that rules mark out, or else those it is centred on."""
        start, end, extents = phrase.first, phrase.last, self._frame.extents
        while start > 0 and start - 1 not in filled and free[start - 1]:
            start -= 1
        while end < len(free) and end + 1 not in filled and free[end]:
            end += 1
        if is_marked and not (start and free[start - 1]) and not (end < len(free) and free[end]):
            return start, end

        def offset(span: tuple[int, int]) -> float:
            middle = (extents[span[0]][0] + extents[span[1]][1]) / 2
            return abs(phrase.x - middle) - 0.2 * self._frame.unit * (span[1] - span[0])

        return min(
            ((a, b) for a in range(start, phrase.first + 1) for b in range(phrase.last, end + 1)), key=offset
        )

    def _is_underlined(self, column: int, y: float) -> bool:
        """Whether a rule that groups columns runs on from this one to the next."""
        place, start, end = self._frame.printed.ruling.level.T
        first, own, following, last = (sum(self._frame.extents[n]) / 2 for n in (0, column, column + 1, -1))
        joining = (np.abs(place - y) < self._frame.unit / 2) & (start < own) & (end > following)
        return bool((joining & ((start > first) | (end < last))).any())

    def _joined_rows(self) -> Iterator[Slot]:
        """In the header, and in a body with a rule under each row, wherever there is none."""
        frame, inner = self._frame, self._ys[1:-1]
        has_row_rules = 4 * sum(y in frame.rule_ys for y in inner) >= 3 * len(inner)
        for number, y in enumerate(inner):
            is_header = number + 1 < self.header_rows
            if not (is_header or (has_row_rules and y in frame.rule_ys and number >= self.header_rows)):
                continue
            for column in frame.columns:
                is_group = self._is_wide(number, column) and not self._is_wide(number + 1, column)
                if not (frame.is_ruled(y, column) or is_group) and (
                    is_header or self._are_one(number, column)
                ):
                    yield number, column

    def _is_wide(self, number: int, column: int) -> bool:
        return (number, column) in self.joins_right or (number, column - 1) in self.joins_right

    def _are_one(self, number: int, column: int) -> bool:
        """Labels may have no rules between them where their values do. Each is then level with its row."""
        upper, lower = ([p for p in self._rows[n] if p.first == column] for n in (number, number + 1))
        if not (upper and lower):
            return True
        if not self._frame.is_lattice or (upper[-1].is_number and lower[0].is_number):
            return False
        others = (phrase for phrase in self._rows[number + 1] if phrase.first != column)
        is_level = any(abs(other.y - lower[0].y) < self._frame.unit / 4 for other in others)
        return goes_on(upper[-1], lower[0]) or not is_level

    def _names_columns(self, number: int) -> bool:
        under = [phrase for phrase in self._rows[number] if self._is_wide(number - 1, phrase.first)]
        return len(under) > 1 and not any(phrase.is_number for phrase in under)
