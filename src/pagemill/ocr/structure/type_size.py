"""The size of each row's type, from its words' boxes and the letters that fill them."""

import math
import re
from collections.abc import Sequence
from statistics import median

import numpy as np

from pagemill.cjk import is_cjk
from pagemill.ocr.arrays import Floats, Mask
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.rows import TextRow

_WRITTEN, _TALL, _DEEP, _CJK, _NARROW, _WIDE, _CAPITAL = (1 << bit for bit in range(7))
_PATTERNS = {
    _TALL: re.compile(r"[^acegmnopqrsuvwxyz.,:;=+~–—-]"),
    _DEEP: re.compile(r"[gjpqyçQ()\[\]{}/|@]"),
    _NARROW: re.compile(r"[ijlftrI.,:;'’()\[\]!-]"),
    _WIDE: re.compile("[mwMW%—]"),
    _CAPITAL: re.compile("[A-HK-Z]"),
}
# In ems, by shape: the width of a character, and the height of a word's ink.
_WIDTHS = np.array(
    [
        0.5
        + 0.5 * bool(n & _CJK)
        - 0.2 * bool(n & _NARROW)
        + 0.27 * bool(n & _WIDE)
        + 0.18 * bool(n & _CAPITAL)
        for n in range(128)
    ]
)
_HEIGHTS = np.array(
    [0.92 if n & _CJK else (0.72 if n & _TALL else 0.5) + 0.21 * bool(n & _DEEP) for n in range(128)]
)


class _Shapes(dict[int, int]):
    """A table for `str.translate` that gives each character's shape, as bits."""

    def __missing__(self, code: int) -> int:
        character = chr(code)
        shape = sum(bit for bit, pattern in _PATTERNS.items() if pattern.match(character))
        self[code] = shape + _WRITTEN * character.isalnum() + _CJK * is_cjk(character)
        return self[code]


_SHAPES = _Shapes()


def type_sizes(page: LevelPage, rows: Sequence[TextRow]) -> Floats:
    """For each row, the em by the height of its words, and by their width."""
    is_written, *measures = _word_measures(page)
    heights, widths, ems = (measure[is_written].tolist() for measure in measures)
    firsts = np.flatnonzero(is_written).searchsorted(page.words.firsts).tolist()
    sizes = []
    for row in rows:
        own: list[float] = []
        width = em = 0.0
        for piece in row.pieces:
            words = slice(firsts[piece], firsts[piece + 1])
            own += heights[words]
            width, em = width + sum(widths[words]), em + sum(ems[words])
        sizes.append((median(own), width / em) if own else (max(row.height, 1),) * 2)
    return np.array(sizes)


def _word_measures(page: LevelPage) -> tuple[Mask, Floats, Floats, Floats]:
    """Whether each word has a letter or a figure; the em by its height; and its width, also in ems."""
    words = page.words
    texts = [text or " " for text in words.printed]
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    starts = lengths.cumsum() - lengths
    characters = np.frombuffer("".join(texts).translate(_SHAPES).encode(), np.uint8)
    shapes = np.bitwise_or.reduceat(characters, starts)
    cos, sin = abs(math.cos(page.frame.angle)), abs(math.sin(page.frame.angle))
    widths = words.boxes[:, 2] - words.boxes[:, 0]
    heights = np.maximum((words.page_sizes[:, int(cos > sin)] - widths * min(cos, sin)) / max(cos, sin), 1)
    if not page.frame.sheet.is_native:
        heights /= _HEIGHTS[shapes]
    return shapes & _WRITTEN > 0, heights, widths, np.add.reduceat(_WIDTHS.take(characters), starts)
