"""The size, weight and slant of a line's type, measured against the page's running text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from pagemill.cjk import mostly_cjk
from pagemill.ocr.arrays import weighted_median
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.stems import stems
from pagemill.ocr.structure.type_size import type_sizes
from pagemill.ocr.structure.wording import count_letters


@dataclass(frozen=True)
class Typeface:
    """`size` and `weight` are 1 for the running text, and `slant` is 0."""

    size: float = 1
    weight: float = 1
    slant: float = 0
    is_capitals: bool = False

    @property
    def is_large(self) -> bool:
        return self.size > 1.14

    @property
    def is_small(self) -> bool:
        return self.size < 0.93

    @property
    def is_bold(self) -> bool:
        return self.weight > 1.22

    @property
    def is_italic(self) -> bool:
        return self.slant > 0.09

    def is_bolder_than(self, other: "Typeface") -> bool:
        return self.is_bold and self.weight > 1.2 * other.weight

    def is_set_off_from(self, other: "Typeface") -> bool:
        return self.is_italic > other.is_italic or self.is_capitals > other.is_capitals


class Typefaces:
    """The typeface of each of a page's rows."""

    def __init__(self, page: LevelPage, rows: Sequence[TextRow]) -> None:
        measures = np.column_stack((type_sizes(page, rows), stems(page, rows)))
        texts = [row.text for row in rows]
        lengths = np.array([count_letters(text) + 0.1 for text in texts])
        weights = np.where(lengths >= min(20, median(lengths.tolist())), lengths, 0.01)
        if len(rows) > 8:
            # Small print has more letters than its share of the page deserves.
            weights *= measures[:, 0] ** 2
        self._usual = [weighted_median(measure, weights) for measure in measures.T]
        self._is_cased = bool(weights[[not text.isupper() for text in texts]].sum() > weights.sum() / 2)
        self._measures = dict(zip(rows, measures.tolist(), strict=True))
        self._faces: dict[tuple[TextRow, ...], Typeface] = {}

    def of(self, *rows: TextRow) -> Typeface:
        if rows not in self._faces:
            self._faces[rows] = self._of_row(rows[0]) if len(rows) == 1 else self._of_several(rows)
        return self._faces[rows]

    def _of_several(self, rows: Sequence[TextRow]) -> Typeface:
        faces = [self.of(row) for row in rows]
        size, weight, slant = map(median, zip(*[(f.size, f.weight, f.slant) for f in faces], strict=True))
        return Typeface(size, weight, slant, all(face.is_capitals for face in faces))

    def _of_row(self, row: TextRow) -> Typeface:
        (height, width, stroke, slant), usual = self._measures[row], self._usual
        tall, wide = height / usual[0], width / usual[1]
        # Widths are the more exact for one face, but bold, capitals and spacing widen it.
        size = math.sqrt(tall * min(max(wide, 0.85 * tall), 1.12 * tall))
        weight = stroke / usual[2] / math.sqrt(size) if stroke and usual[2] else 1
        if mostly_cjk(row.text):
            # Their strokes differ more from one character to the next.
            weight, slant = math.sqrt(weight), usual[3]
        is_capitals = self._is_cased and _is_capitals(row.text)
        return Typeface(size, weight, slant - usual[3] if stroke else 0, is_capitals)


def _is_capitals(text: str) -> bool:
    capitals = sum(map(str.isupper, text))
    return capitals >= 4 and capitals > 3 * sum(map(str.islower, text))
