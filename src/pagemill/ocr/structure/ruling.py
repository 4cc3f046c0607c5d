"""The straight edges among a page's words: rules of any length, frames, and the borders of shading."""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Self

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats, Indices, Mask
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
        return self.level_between(y - reach, y + reach, start, end)

    def down(self, x: float, start: float, end: float, reach: float) -> float:
        return self.upright_between(x - reach, x + reach, start, end)

    def level_between(self, top: float, bottom: float, start: float, end: float) -> float:
        """The share of a level stretch along which there is a rule, anywhere from `top` to `bottom`."""
        return _covered(self._by_position[0], top, bottom, start, end)

    def upright_between(self, left: float, right: float, start: float, end: float) -> float:
        return _covered(self._by_position[1], left, right, start, end)

    @cached_property
    def _by_position(self) -> tuple[list[list[float]], list[list[float]]]:
        return sorted(self.level.tolist()), sorted(self.upright.tolist())

    def mended(self, unit: float) -> Self:
        """With the gaps closed that wear leaves, and so also those between the rules of two headings."""
        return type(self)(_chained(self.level, unit, 1.5), _chained(self.upright, unit, 1.5))


def _clipped(segments: Floats, low: float, high: float, start: float, end: float) -> Floats:
    place, first, last = segments.T
    chosen = segments[(place >= low) & (place <= high) & (last > start) & (first < end)]
    chosen[:, 1], chosen[:, 2] = np.maximum(chosen[:, 1], start), np.minimum(chosen[:, 2], end)
    return np.asarray(chosen)


def _covered(segments: list[list[float]], low: float, high: float, start: float, end: float) -> float:
    near = segments[bisect_left(segments, [low]) : bisect_left(segments, [high, math.inf])]
    if not (near := [segment for segment in near if segment[1] < end and segment[2] > start]):
        return 0
    reached, total = start, 0.0
    for _, first, last in sorted(near, key=itemgetter(1)):
        total += max(0.0, min(last, end) - max(first, reached))
        reached = max(reached, last)
    return total / max(end - start, 1)


def side_by_side(segments: Floats, low: float, high: float, gap: float) -> list[list[list[float]]]:
    """The segments between two positions, in groups that more than `gap` parts."""
    groups: list[list[list[float]]] = []
    for segment in sorted(segment for segment in segments.tolist() if low < segment[0] < high):
        if not groups or segment[0] - groups[-1][-1][0] > gap:
            groups.append([])
        groups[-1].append(segment)
    return groups


def paint_words(image: LevelImage, areas: Floats) -> Pixels:
    """1 on the words' areas, and on a pixel around them."""
    mask = np.zeros(image.pixels.shape, np.uint8)
    boxes = np.maximum(image.to_pixels(areas) + np.array((-1, -1, 2, 2)), 0).astype(np.intp)
    for left, top, right, bottom in boxes.tolist():
        mask[top:bottom, left:right] = 1
    return mask


def find_ruling(image: LevelImage, words: LevelWords, on_words: Pixels, unit: float) -> Ruling:
    size, (x, y) = unit * image.scale, image.origin
    level = _segments(image.pixels, on_words, 1.6 * size, size) / image.scale + (y, x, x)
    upright = _segments(image.pixels.T, on_words.T, 0.9 * size, size) / image.scale + (x, y, y)
    level = _chained(level, unit)
    return Ruling(level[~_are_writing(level, words, unit)], _chained(upright, unit))


def _segments(grey: Pixels, on_words: Pixels, least: float, size: float) -> Floats:
    """Level edges of at least that many pixels, which are not those of letters."""
    length = max(round(least), 5) | 1
    bare = length * 2 // 3 | 1
    rows = _rows_with_edges(grey, on_words, length, bare)
    if not len(rows):
        return np.zeros((0, 3))
    # Each stretch of rows has one more above and below, which parts it from the next.
    edges = _edges(_packed(grey, rows))
    is_last = rows[1:] > rows[:-1] + 1
    edges[:-1][is_last] = edges[1:][is_last] = 0
    runs = cv2.morphologyEx(edges, cv2.MORPH_OPEN, np.ones((1, length), np.uint8), borderValue=0)
    clear = cv2.morphologyEx(
        cv2.subtract(runs, _packed(on_words, rows)), cv2.MORPH_OPEN, np.ones((1, bare), np.uint8)
    )
    crossing = np.ones((1, round(size / 2) | 1), np.uint8)
    contours = cv2.findContours(clear, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = [
        (left, top, width, height)
        for left, top, width, height in map(cv2.boundingRect, contours)
        if 2 * height <= width and height <= 0.7 * size + 0.02 * width
    ]
    if not boxes:
        return np.zeros((0, 3))
    # Each goes on where words' boxes hide it.
    profiles = np.array([runs[top : top + height].max(axis=0) for _, top, _, height in boxes])
    found = []
    for (left, top, width, height), profile in zip(
        boxes, cv2.morphologyEx(profiles, cv2.MORPH_CLOSE, crossing), strict=True
    ):
        along = profile.tobytes()
        start, end = along.rfind(0, 0, left) + 1, along.find(0, left + width - 1)
        found.append((int(rows[top]) + height / 2, start, end if end >= 0 else len(along)))
    return np.array(found, np.float64)


def _rows_with_edges(grey: Pixels, on_words: Pixels, length: int, bare: int) -> Indices:
    """Those that may have an edge of `length` pixels, `bare` of them outside words; and their neighbours.

    Such an edge shows in a sample of the columns too, and most rows have none.
    """
    step = max(bare // 2, 1)
    edges = _edges(_packed(grey[:, ::step]))
    clear = cv2.subtract(edges, _packed(on_words[:, ::step]))
    long, free = (
        cv2.erode(mask, np.ones((1, count // step), np.uint8)).max(axis=1)
        for mask, count in ((edges, length), (clear, bare))
    )
    return np.flatnonzero(np.convolve(long & free, (1, 1, 1))[1:-1])


def _packed(pixels: Pixels, rows: Indices | slice = slice(None)) -> Pixels:
    """Some rows of a view, which may be transposed, with their pixels next to each other in memory."""
    if pixels.strides[0] >= pixels.strides[1]:
        return np.ascontiguousarray(pixels[rows])
    columns = pixels.T if isinstance(rows, slice) else pixels.T.take(rows, axis=1)
    return np.asarray(cv2.transpose(columns), np.uint8)


def _edges(grey: Pixels) -> Pixels:
    """1 where the grey changes from the row above to the row below."""
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 1), np.uint8))
    return np.asarray(cv2.threshold(steps, _EDGE, 1, cv2.THRESH_BINARY, steps)[1], np.uint8)


def _chained(segments: Floats, unit: float, widest_gap: float = 0.4) -> Floats:
    """Join the pieces of a broken rule, and the two sides of a thick or double one."""
    chains: list[list[float]] = []
    # The numbers of the chains that end in each strip, a line high.
    strips: defaultdict[int, set[int]] = defaultdict(set)
    for place, start, end in sorted(segments.tolist(), key=itemgetter(1)):
        strip = math.floor(place / unit)
        for number in sorted(strips[strip - 1] | strips[strip] | strips[strip + 1], reverse=True):
            chain = chains[number]
            apart, gap = abs(chain[3] - place), start - chain[2]
            alike = gap < 0 and abs(start - chain[1]) < unit and abs(end - chain[2]) < unit
            if apart < (0.55 if alike else 0.3) * unit and gap < widest_gap * unit:
                length = chain[2] - chain[1]
                chain[0] = (chain[0] * length + place * (end - start)) / (length + end - start)
                chain[2:] = max(chain[2], end), place if end > chain[2] else chain[3]
                break
        else:
            number = len(chains)
            chains.append([place, start, end, place])
        strips[strip].add(number)
    return np.array(chains).reshape(-1, 4)[:, :3]


def _are_writing(level: Floats, words: LevelWords, unit: float) -> Mask:
    """Whether each segment belongs to a line of text, as leaders, long dashes and underlines do."""
    tops, bottoms = words.y - 0.2 * words.height, words.bottom + 0.35 * unit
    places = np.column_stack((words.left, words.x, words.right, words.bottom))
    return np.array(
        [
            _is_writing(y, start, end, places[(y > tops) & (y < bottoms)].tolist(), unit)
            for y, start, end in level.tolist()
        ],
        np.bool_,
    )


def _is_writing(y: float, start: float, end: float, words: list[list[float]], unit: float) -> bool:
    """Take the left end, middle, right end and bottom of the words that are level with the segment."""
    if over := [(left, right) for left, x, right, _ in words if start < x < end]:
        lefts, rights = zip(*over, strict=True)
        covering = sum(rights) - sum(lefts) > 0.7 * (end - start)
        return bool(covering and min(lefts) - start < unit / 3 > end - max(rights))
    return any(
        x < start and start - right < 1.2 * unit and bottom - 0.3 * unit < y < bottom + 0.1 * unit
        for _, x, right, bottom in words
    )
