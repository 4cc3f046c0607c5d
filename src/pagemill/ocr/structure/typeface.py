"""The size, weight and slant of a line's type, measured against the page's running text."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pagemill.cjk import count_cjk, mostly_cjk
from pagemill.engine.inference import Pixels
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.rows import TextRow

_TALL = re.compile(r"[^acegmnopqrsuvwxyz.,:;=+~–—-]")
_DEEP = re.compile(r"[gjpqyçQ()\[\]{}/|@]")
_NARROW, _WIDE, _CAPITAL = (re.compile(each) for each in (r"[ijlftrI.,:;'’()\[\]!-]", "[mwMW%—]", "[A-HK-Z]"))
# In line heights. More of a line says no more of its type.
_SAMPLE = 40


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
        measures = np.array([(*_sizes(page, row), *_strokes(page, row)) for row in rows]).reshape(-1, 4)
        lengths = np.array([sum(map(str.isalpha, row.text)) + 0.1 for row in rows])
        weights = np.where(lengths >= min(20, np.quantile(lengths, 0.5)), lengths, 0.01)
        if len(rows) > 8:
            # Small print has more letters than its share of the page deserves.
            weights *= measures[:, 0] ** 2
        usual = np.quantile(measures, 0.5, axis=0, weights=weights, method="inverted_cdf")
        is_cased = np.average([not row.text.isupper() for row in rows], weights=weights) > 0.5
        self._faces = {}
        for row, (height, width, stroke, slant) in zip(rows, measures.tolist(), strict=True):
            tall, wide = height / usual[0], width / usual[1]
            # Widths are the more exact for one face, but bold, capitals and spacing widen it.
            size = math.sqrt(tall * min(max(wide, 0.85 * tall), 1.12 * tall))
            weight = stroke / usual[2] / math.sqrt(size) if stroke and usual[2] else 1
            if mostly_cjk(row.text):
                # Their strokes differ more from one character to the next.
                weight, slant = math.sqrt(weight), usual[3]
            is_capitals = bool(is_cased and _is_capitals(row.text))
            self._faces[row] = Typeface(size, weight, slant - usual[3] if stroke else 0, is_capitals)

    def of(self, *rows: TextRow) -> Typeface:
        faces = [self._faces[row] for row in rows]
        if len(faces) == 1:
            return faces[0]
        size, weight, slant = (
            statistics.median(each)
            for each in zip(*((f.size, f.weight, f.slant) for f in faces), strict=True)
        )
        return Typeface(size, weight, slant, all(face.is_capitals for face in faces))


def _is_capitals(text: str) -> bool:
    capitals = sum(map(str.isupper, text))
    return capitals >= 4 and capitals > 3 * sum(map(str.islower, text))


def _sizes(page: LevelPage, row: TextRow) -> tuple[float, float]:
    """The em by the height of the words, and by their width."""
    is_native, words = page.frame.sheet.is_native, page.words
    cos, sin = abs(math.cos(page.frame.angle)), abs(math.sin(page.frame.angle))
    heights, width, text = [], 0.0, ""
    for piece in row.pieces:
        first, last = words.firsts[piece : piece + 2]
        widths = (words.boxes[first:last, 2] - words.boxes[first:last, 0]).tolist()
        for word, own in zip(page.lines[piece].words, widths, strict=True):
            if not any(map(str.isalnum, word.text)):
                continue
            left, top, right, bottom = word.box
            height = ((bottom - top if cos > sin else right - left) - own * min(cos, sin)) / max(cos, sin)
            heights.append(max(height, 1) / (1 if is_native else _extent(word.text)))
            width, text = width + own, text + word.text
    if not heights:
        return max(row.height, 1), max(row.height, 1)
    narrow, wide, capitals = (len(pattern.findall(text)) for pattern in (_NARROW, _WIDE, _CAPITAL))
    ems = 0.5 * (len(text) + count_cjk(text)) - 0.2 * narrow + 0.27 * wide + 0.18 * capitals
    return statistics.median(heights), width / ems


def _extent(word: str) -> float:
    """The height of a word's ink, in ems."""
    if count_cjk(word):
        return 0.92
    return (0.72 if _TALL.search(word) else 0.5) + (0.21 if _DEEP.search(word) else 0)


def _strokes(page: LevelPage, row: TextRow) -> tuple[float, float]:
    """The width of the stems and their slant, or zeros if they cannot be seen."""
    if page.image is None:
        return 0, 0
    piece = max(row.pieces, key=lambda index: page.pieces.width[index])
    left, top, right, bottom = page.boxes[piece].tolist()
    height = bottom - top
    crop = page.image.crop(
        (left, top + 0.25 * height, min(right, left + _SAMPLE * height), bottom - 0.25 * height)
    )
    if min(crop.shape) < 3:
        return 0, 0
    stem, slant = _stems(crop)
    return stem / page.image.scale, slant


def _stems(crop: Pixels) -> tuple[float, float]:
    shares = np.cumsum(cv2.calcHist([crop], [0], None, [256], [0, 256])) / crop.size
    dark, middle, light = np.searchsorted(shares, (0.01, 0.5, 0.99)).tolist()
    if light - dark < 30:
        return 0, 0
    ink = ((light - crop.astype(np.float32)) / (light - dark)).clip(0, 1)
    if middle < dark + 0.25 * (light - dark):
        ink = 1 - ink
    across, down = ink[1:-1, 2:] - ink[1:-1, :-2], ink[2:, 1:-1] - ink[:-2, 1:-1]
    stems = np.count_nonzero((ink[:, 1:] > 0.4) & (ink[:, :-1] <= 0.4))
    return float(ink.sum()) / max(int(stems), 1), float((across * down).sum() / max((across**2).sum(), 1))
