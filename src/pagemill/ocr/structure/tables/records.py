"""Telling the printed lines that begin a row of a table from those that go on with its cells."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from pagemill.ocr.arrays import quantile
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines, level_of

PrintedLine = list[Phrase]


class Records:
    """Judges lines by the `extents` of their columns and by the spacing of all the body's `lines`."""

    def __init__(
        self, printed: PrintedLines, extents: Sequence[tuple[float, float]], lines: Sequence[PrintedLine]
    ) -> None:
        self._printed, self._extents = printed, extents
        steps = [level_of(line) - level_of(above) for above, line in pairwise(lines)]
        full = [step for step, line in zip(steps, lines[1:], strict=True) if line[0].first == 0 and line[1:]]
        self._pitch = quantile(full, 0.6) if full else 0.0
        # How far apart the lines of one cell are, if the wording shows some.
        wrapped: list[float] = []
        upper: dict[int, Phrase] = {}
        for phrase in (phrase for line in lines for phrase in line):
            if (above := upper.get(phrase.first)) and not above.is_number and goes_on(above, phrase):
                wrapped.append(phrase.y - above.y)
            upper[phrase.first] = phrase
        self._leading = median(wrapped) if len(wrapped) > 1 else math.inf

    def split(self, lines: Sequence[PrintedLine]) -> list[list[PrintedLine]]:
        rows = [[lines[0]]]
        for line in lines[1:]:
            if self._continues(rows[-1], line):
                rows[-1].append(line)
            else:
                rows.append([line])
        return rows

    def are_several(self, lines: Sequence[PrintedLine]) -> bool:
        """Whether the lines between two rules are surely more than one row."""
        full = [line for line in lines if len(line) > 1]
        sure = sum(self._is_sure_start(above, line) for above, line in pairwise(full))
        return sure >= min(max(1, (len(full) - 1) / 2), 4)

    def _is_sure_start(self, above: PrintedLine, line: PrintedLine) -> bool:
        upper = {phrase.first: phrase for phrase in above}
        pairs = [(upper[phrase.first], phrase) for phrase in line if phrase.first in upper]
        values = sum(a.is_number and b.is_number and not goes_on(a, b) for a, b in pairs)
        if line[0].first:
            return values >= 2 and values == len(line)
        if goes_on(above[0], line[0]) and not values:
            return False
        fresh = sum(not goes_on(a, b) and self._has_room(a, b) for a, b in pairs)
        return len(pairs) > 1 and (3 * values >= len(pairs) or fresh == len(pairs))

    def _continues(self, row: Sequence[PrintedLine], line: PrintedLine) -> bool:
        unit = self._printed.unit
        step = level_of(line) - level_of(row[-1])
        upper = {phrase.first: phrase for above in row for phrase in above}
        pairs = [(upper[phrase.first], phrase) for phrase in line if phrase.first in upper]
        if any(
            a.is_number and b.is_number and not goes_on(a, b) and b.y - a.y > 0.7 * unit for a, b in pairs
        ):
            return False
        # A cell that is centred beside one of two lines stands between them.
        if step < 0.85 * unit and not any(p.first == q.first for p in line for q in row[-1]):
            return True
        distance = min((b.y - a.y for a, b in pairs), default=step)
        if distance > min(max(2.2 * unit, 1.3 * self._pitch), 1.1 * self._leading + 0.08 * unit):
            return False
        is_close = distance < 0.85 * self._pitch
        if not pairs:
            return is_close
        runs_on = [goes_on(a, b) for a, b in pairs]
        wraps = [not self._has_room(a, b) for a, b in pairs]
        is_hanging = line[0].left > pairs[0][0].left + unit / 3
        if list(upper) == [0]:
            # A heading, or the first line of a label whose values stand beside its last.
            is_label = runs_on[0] or is_close or (is_hanging and len(line) > 1 and upper[0].is_prose)
            return wraps[0] and is_label and not upper[0].text.endswith(":")
        if len(pairs) < len(line):
            return all(runs_on) and any(wraps) and not row[0][0].text[:1].islower()
        if line[0].first:
            return is_close or all(map(max, runs_on, wraps))
        if len(line) == 1:
            return (wraps[0] and (runs_on[0] or is_close or is_hanging)) or (is_close and runs_on[0])
        return (all(wraps) and is_close) or (all(runs_on) and any(wraps) and not row[0][0].text[:1].islower())

    def _has_room(self, above: Phrase, phrase: Phrase) -> bool:
        """Whether the first word of a phrase would have fitted on the line above."""
        start, end = self._extents[above.first]
        words, first = self._printed.words, phrase.words[0]
        needed = words.right[first] - words.left[first] + self._printed.character
        return bool(above.right - above.left + needed < 0.9 * (end - start))


def goes_on(above: Phrase, phrase: Phrase) -> bool:
    """Whether the wording of a phrase takes up that of the one above."""
    is_broken = len(above.text) > 2 and above.text.endswith(("-", ",", "/", "&", ";", "–"))
    is_aside = phrase.text.startswith(("(", "[")) and not above.text.startswith(("(", "["))
    return is_broken or is_aside or (phrase.text[:1].islower() and phrase.text[:2] != above.text[:2])
