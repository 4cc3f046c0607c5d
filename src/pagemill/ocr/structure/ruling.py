"""The straight edges among a page's words: rules of any length, frames, and the borders of shading."""

from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.geometry import Floats
from pagemill.ocr.structure.sheet import Area, LevelImage
from pagemill.ocr.structure.words import LevelWords

# In grey levels: above the grain of paper, and below a pale tint.
_EDGE = 18


@dataclass(frozen=True)
class Ruling:
    """Segments in a level frame, each as its position, start and end. `level` ones run from left to right."""

    level: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    upright: Floats = field(default_factory=lambda: np.zeros((0, 3)))

    def within(self, area: Area) -> Self:
        left, top, right, bottom = area
        return type(self)(
            _clipped(self.level, top, bottom, left, right), _clipped(self.upright, left, right, top, bottom)
        )

    def across(self, y: float, start: float, end: float, reach: float) -> float:
        """The share of a level stretch that has a rule within `reach`."""
        return covered(self.level, y - reach, y + reach, start, end)

    def down(self, x: float, start: float, end: float, reach: float) -> float:
        return covered(self.upright, x - reach, x + reach, start, end)

    def mended(self, unit: float) -> Self:
        """With the gaps closed that wear leaves, and so also those between the rules of two headings."""
        return type(self)(_chained(self.level, unit, 1.5), _chained(self.upright, unit, 1.5))


def _clipped(segments: Floats, low: float, high: float, start: float, end: float) -> Floats:
    place, first, last = segments.T
    chosen = segments[(place >= low) & (place <= high) & (last > start) & (first < end)]
    return np.column_stack((chosen[:, 0], chosen[:, 1:].clip(start, end)))


def covered(segments: Floats, low: float, high: float, start: float, end: float) -> float:
    """The share of a stretch along which there is a segment, at a position from `low` to `high`."""
    reached, total = start, 0.0
    for first, last in sorted(segments[(segments[:, 0] >= low) & (segments[:, 0] <= high), 1:].tolist()):
        total += max(0.0, min(last, end) - max(first, reached))
        reached = max(reached, last)
    return total / max(end - start, 1)


def paint_words(image: LevelImage, areas: Floats) -> Pixels:
    """1 on the words' areas, and on a pixel around them."""
    mask = np.zeros_like(image.pixels)
    boxes = (image.to_pixels(areas) + np.array((-1, -1, 2, 2))).astype(np.intp).clip(0)
    for left, top, right, bottom in boxes.tolist():
        mask[top:bottom, left:right] = 1
    return mask


def find_ruling(image: LevelImage, words: LevelWords, on_words: Pixels, unit: float) -> Ruling:
    size = unit * image.scale
    x, y = image.origin.tolist()
    level = _segments(image.pixels, on_words, 1.6 * size, size) / image.scale + (y, x, x)
    grey, mask = (np.asarray(cv2.transpose(pixels), np.uint8) for pixels in (image.pixels, on_words))
    upright = _segments(grey, mask, 0.9 * size, size) / image.scale + (x, y, y)
    level = _chained(level, unit)
    is_rule = np.array(
        [not _is_writing(y, start, end, words, unit) for y, start, end in level.tolist()], np.bool_
    )
    return Ruling(level[is_rule], _chained(upright, unit))


def _segments(grey: Pixels, on_words: Pixels, least: float, size: float) -> Floats:
    """Level edges of at least that many pixels, which are not those of letters."""
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 1), np.uint8))
    edges = cv2.threshold(steps, _EDGE, 1, cv2.THRESH_BINARY)[1]
    kernel = np.ones((1, max(round(least), 5) | 1), np.uint8)
    runs = cv2.morphologyEx(edges, cv2.MORPH_OPEN, kernel, borderValue=0)
    clear = cv2.morphologyEx(
        cv2.subtract(runs, on_words), cv2.MORPH_OPEN, kernel[:, : kernel.size * 2 // 3 | 1]
    )
    crossing = np.ones((1, round(size / 2) | 1), np.uint8)
    found = []
    for contour in cv2.findContours(clear, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        if height > 0.7 * size + 0.02 * width or width < 2 * height:
            continue
        # It goes on where words' boxes hide it.
        along = cv2.morphologyEx(
            runs[top : top + height].max(axis=0)[None], cv2.MORPH_CLOSE, crossing
        ).tobytes()
        start, end = along.rfind(0, 0, left) + 1, along.find(0, left + width - 1)
        found.append((top + height / 2, start, end if end >= 0 else len(along)))
    return np.array(found, np.float64).reshape(-1, 3)


def _chained(segments: Floats, unit: float, widest_gap: float = 0.4) -> Floats:
    """Join the pieces of a broken rule, and the two sides of a thick or double one."""
    chains: list[list[float]] = []
    for place, start, end in segments[np.argsort(segments[:, 1], kind="stable")].tolist():
        for chain in reversed(chains[-200:]):
            apart, gap = abs(chain[3] - place), start - chain[2]
            alike = gap < 0 and abs(start - chain[1]) < unit and abs(end - chain[2]) < unit
            if apart < (0.55 if alike else 0.3) * unit and gap < widest_gap * unit:
                length = chain[2] - chain[1]
                chain[0] = (chain[0] * length + place * (end - start)) / (length + end - start)
                chain[2:] = max(chain[2], end), place if end > chain[2] else chain[3]
                break
        else:
            chains.append([place, start, end, place])
    return np.array(chains).reshape(-1, 4)[:, :3]


def _is_writing(y: float, start: float, end: float, words: LevelWords, unit: float) -> bool:
    """Whether a segment belongs to a line of text, as leaders, long dashes and underlines do."""
    level = (y > words.y - 0.2 * words.height) & (y < words.bottom + 0.35 * unit)
    over = level & (words.x > start) & (words.x < end)
    if over.any():
        covering = (words.right - words.left)[over].sum() > 0.7 * (end - start)
        return bool(covering and words.left[over].min() - start < unit / 3 > end - words.right[over].max())
    beside = level & (y < words.bottom + 0.1 * unit)
    before = beside & (start - words.right < 1.2 * unit) & (words.x < start)
    return bool(before.any() and (y > words.bottom[before] - 0.3 * unit).any())
