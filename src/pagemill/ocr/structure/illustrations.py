"""Finding photographs, drawings and charts: ink that is neither words nor a frame around them."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.geometry import Floats
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.pieces import Mask
from pagemill.ocr.structure.sheet import (
    Area,
    LevelFrame,
    LevelImage,
    Sheet,
    contains,
    enclosing,
    grown,
    overlap,
)
from pagemill.ocr.structure.wording import is_caption
from pagemill.results import Region

# In grey levels: more than stains and show-through have.
_EDGE = 48
# In line heights.
_LEAST_SIDE, _NEAR = 3.5, 1.3


def find_illustrations(page: LevelPage, tables: Sequence[Area]) -> list[Area]:
    """Their areas, with the labels in and around them."""
    if page.image is None or page.on_words is None:
        return []
    ink = _Ink(page.image, page.on_words, page.unit, tables)
    is_text = _is_text(page)

    def is_free(area: Area) -> bool:
        inside = contains(area, page.words.x, page.words.y)
        words = (page.words.right - page.words.left) * page.words.height
        size = (area[2] - area[0]) * (area[3] - area[1])
        prose = words[inside & is_text[page.words.owners]].sum()
        return bool(prose < 0.06 * size and words[inside].sum() < 0.3 * size) and not any(
            overlap(area, table) > 0.2 for table in tables
        )

    marks = list(ink.marks())
    seeds = [area for area in marks if ink.is_picture(area) and is_free(area)]
    if len(page.ruling.upright):
        # A picture may touch the rules of its page.
        ink.erase(page.ruling.level, page.ruling.upright)
        apart = (area for area in ink.marks() if not any(overlap(area, seed) > 0.5 for seed in seeds))
        seeds += [area for area in apart if ink.is_picture(area) and is_free(area)]
    found: list[Area] = []
    for area in sorted(seeds, key=lambda seed: (seed[0] - seed[2]) * (seed[3] - seed[1])):
        if any(overlap(area, other) > 0.8 for other in found):
            continue
        loose = [*seeds, *marks]
        for _ in range(4):
            before = area
            for other in loose:
                both = enclosing(area, other)
                if (
                    both != area
                    and overlap(grown(area, *[_NEAR * page.unit] * 2), other)
                    and _adds_no_text(page, is_text, area, both)
                    and is_free(both)
                    and not ink.is_at_rim(other)
                ):
                    area = both
            area = _with_labels(page, is_text, area)
            if area == before:
                break
        touching = [other for other in found if overlap(area, other) > 0.1]
        found = [other for other in found if other not in touching] + [enclosing(area, *touching)]
    return found


def _is_text(page: LevelPage) -> Mask:
    """The pieces that are captions or lines of paragraphs, and no labels."""
    pieces = page.pieces
    long = np.flatnonzero(pieces.prose & (pieces.width > 10 * pieces.height))
    steps = pieces.y[:, None] - pieces.y[long]
    flush = np.abs(pieces.left[:, None] - pieces.left[long]) < 2.5 * page.unit
    follows = (flush & (np.abs(steps) > 0.5 * page.unit) & (np.abs(steps) < 2 * page.unit)).any(axis=1)
    is_text = follows | np.array([is_caption(text) for text in pieces.texts])
    is_text[long] |= pieces.width[long] > 20 * pieces.height[long]
    return np.asarray(is_text)


def _adds_no_text(page: LevelPage, is_text: Mask, area: Area, larger: Area) -> bool:
    x, y = page.words.x, page.words.y
    return not (is_text[page.words.owners] & contains(larger, x, y) & ~contains(area, x, y)).any()


def _with_labels(page: LevelPage, is_text: Mask, area: Area) -> Area:
    is_label = ~is_text & (page.pieces.height < 1.3 * page.unit)
    boxes = np.vstack((page.boxes[is_label], page.other_boxes))
    left, top, right, bottom = grown(area, _NEAR * page.unit, 0.9 * page.unit)
    near = (boxes[:, 2] > left) & (boxes[:, 0] < right) & (boxes[:, 3] > top) & (boxes[:, 1] < bottom)
    beyond = np.maximum(area[0] - boxes[:, 0], boxes[:, 2] - area[2])
    for box in boxes[near & (beyond < 6 * page.unit)].tolist():
        if _adds_no_text(page, is_text, area, both := enclosing(area, tuple(box))):
            area = both
    return area


def lone_illustrations(sheet: Sheet) -> tuple[Region, ...]:
    """One figure around all the pictures of a page that has no text, if it has any."""
    if sheet.image is None:
        return ()
    frame, side = LevelFrame(sheet, 0), max(sheet.width, sheet.height)
    image = LevelImage(frame, sheet.image, frame.page_area, 1000 / side)
    ink = _Ink(image, np.zeros_like(image.pixels), side / 60, ())
    seeds = [area for area in ink.marks() if ink.is_picture(area)]
    return (Region("figure", frame.page_boxes([enclosing(*seeds)])[0]),) if seeds else ()


class _Ink:
    """The edges outside words and tables, on a grid of about a third of a line's height."""

    def __init__(self, image: LevelImage, on_words: Pixels, unit: float, tables: Sequence[Area]) -> None:
        self._image, self._unit = image, unit
        self._step = step = max(1, round(unit * image.scale / 4))
        block = np.ones((step + 1, step + 1), np.uint8)
        light, dark, written = (
            operation(pixels, block)[::step, ::step]
            for operation, pixels in (
                (cv2.dilate, image.pixels),
                (cv2.erode, image.pixels),
                (cv2.dilate, on_words),
            )
        )
        self._edges = ((light - dark > _EDGE) & (written == 0)).view(np.uint8)
        for table in tables:
            self._cells(grown(table, unit / 2, unit / 2))[:] = 0

    def marks(self) -> Iterator[Area]:
        joined = cv2.dilate(self._edges, np.ones((2, 2), np.uint8))
        boxes = np.asarray(cv2.connectedComponentsWithStats(joined)[2][1:, :4], np.float64) * self._step
        boxes = boxes[boxes[:, 2:].max(axis=1) > 1.5 * self._unit * self._image.scale]
        areas = self._image.to_areas(
            np.hstack((boxes[:, :2] - self._step / 2, boxes[:, :2] + boxes[:, 2:] - self._step / 2))
        )
        return ((a, b, c, d) for a, b, c, d in areas.tolist())

    def is_picture(self, area: Area) -> bool:
        short, long = sorted((area[2] - area[0], area[3] - area[1]))
        if short < _LEAST_SIDE * self._unit or long > 10 * short or self.is_at_rim(area):
            return False
        # A frame has nothing within.
        inner = self._cells(grown(area, -self._unit, -self._unit))
        return bool(inner.size and inner.sum() > max(0.02 * inner.size, 0.6 * sum(inner.shape)))

    def is_at_rim(self, area: Area) -> bool:
        """Whether it is a strip along the edge of the scan, as shadows, clamps and neighbouring pages are."""
        shares = self._image.to_pixels(np.array(area)) / np.tile(self._image.pixels.shape[::-1], 2)
        return bool(shares[2:].min() < 0.25 and shares[shares[2:].argmin()] < 0.02) or bool(
            shares[:2].max() > 0.75 and shares[2 + shares[:2].argmax()] > 0.98
        )

    def erase(self, level: Floats, upright: Floats) -> None:
        reach = self._unit / 2
        for y, left, right in level.tolist():
            self._cells((left, y - reach, right, y + reach))[:] = 0
        for x, top, bottom in upright.tolist():
            self._cells((x - reach, top, x + reach, bottom))[:] = 0

    def _cells(self, area: Area) -> Pixels:
        left, top, right, bottom = (
            (self._image.to_pixels(np.array(area)) / self._step + 1).astype(int).clip(0)
        )
        return np.asarray(self._edges[top:bottom, left:right])
