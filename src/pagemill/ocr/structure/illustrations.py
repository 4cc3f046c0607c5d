"""Finding photographs, drawings and charts: ink that is neither words nor a frame around them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pagemill.ocr.arrays import Indices, Mask
from pagemill.ocr.structure.edge_map import EdgeMap
from pagemill.ocr.structure.level_page import LevelPage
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
from pagemill.ocr.structure.wording import is_caption, is_formula
from pagemill.results import Region

# In line heights.
_NEAR = 1.3
# A frame may hold a caption too.
_MOST_LINES = 8


def find_illustrations(page: LevelPage, tables: Sequence[Area]) -> list[tuple[Area, Indices]]:
    """The area of each, and the pieces of text in it that are its labels."""
    if page.image is None or page.on_words is None:
        return []
    ink, text = EdgeMap(page.image, page.on_words, page.unit, tables), _Text(page, tables)
    marks = ink.marks()
    seeds = [area for area in marks if ink.is_picture(area) and text.spares(area)]
    if len(page.ruling.upright):
        # A picture may touch the rules of its page.
        ink.erase(page.ruling.level, page.ruling.upright)
        apart = (area for area in ink.marks() if not any(overlap(area, seed) > 0.5 for seed in seeds))
        seeds += [area for area in apart if ink.is_picture(area) and text.spares(area)]
    loose = [area for area in (*seeds, *marks) if not ink.is_at_rim(area)] if seeds else []
    found: list[Area] = []
    for seed in sorted(seeds, key=lambda seed: (seed[0] - seed[2]) * (seed[3] - seed[1])):
        if not any(overlap(seed, other) > 0.8 for other in found):
            area = _whole(seed, loose, text, page.unit)
            touching = [o for o in found if overlap(area, o) > 0.1 and text.spares(enclosing(area, o))]
            found = [*(other for other in found if other not in touching), enclosing(area, *touching)]
    labelled = [(area, text.labels_in(area)) for area in found]
    return [(area, labels) for area, labels in labelled if not _is_formula(page, area, labels)]


def _whole(area: Area, marks: Sequence[Area], text: "_Text", unit: float) -> Area:
    """With the marks and the labels around it."""
    for _ in range(4):
        before = area
        for mark in marks:
            if (
                overlap(grown(area, _NEAR * unit, _NEAR * unit), mark)
                and (both := enclosing(area, mark)) != area
            ):
                area = both if text.allows(area, both) and text.spares(both) else area
        if (area := text.with_labels(area)) == before:
            break
    return area


def _is_formula(page: LevelPage, area: Area, labels: Indices) -> bool:
    """The brackets and bars of a formula are large marks too."""
    is_dense = (
        page.pieces.width[labels].sum() > 0.8 * (area[2] - area[0]) and area[3] - area[1] < 9 * page.unit
    )
    return bool(is_dense) and is_formula(" ".join(page.pieces.texts[index] for index in labels.tolist()))


class _Text:
    """Captions, display type and the lines of paragraphs are no labels, and a figure keeps clear of them."""

    def __init__(self, page: LevelPage, tables: Sequence[Area]) -> None:
        self._page, self._tables = page, tables

    @cached_property
    def _is_text(self) -> Mask:
        pieces, unit = self._page.pieces, self._page.unit
        long = np.flatnonzero(pieces.prose & (pieces.width > 10 * pieces.height))
        steps = np.abs(pieces.y[:, None] - pieces.y[long])
        flush = np.abs(pieces.left[:, None] - pieces.left[long]) < 2.5 * unit
        is_text = (flush & (steps > 0.5 * unit) & (steps < 2 * unit)).any(axis=1)
        is_text |= pieces.wordy & (pieces.height > 2 * unit) & (pieces.width > 2 * pieces.height)
        is_text |= np.array([is_caption(text) for text in pieces.texts])
        is_text[long] |= pieces.width[long] > 20 * pieces.height[long]
        return np.asarray(is_text)

    def spares(self, area: Area) -> bool:
        """Whether an area holds little text, and no table."""
        pieces, inside = self._page.pieces, self._page.pieces_in(area)
        sizes = (pieces.width * pieces.height)[inside] / ((area[2] - area[0]) * (area[3] - area[1]))
        is_text = self._is_text[inside]
        is_bare = is_text.sum() <= _MOST_LINES and sizes[is_text].sum() < 0.08 and sizes.sum() < 0.3
        return bool(is_bare) and not any(overlap(area, table) > 0.2 for table in self._tables)

    def allows(self, area: Area, larger: Area) -> bool:
        words = self._page.words
        added = contains(larger, words.x, words.y) & ~contains(area, words.x, words.y)
        return not self._is_text[words.owners[added]].any()

    def with_labels(self, area: Area) -> Area:
        page, unit = self._page, self._page.unit
        boxes = np.vstack((page.boxes[~self._is_text & (page.pieces.height < 1.3 * unit)], page.other_boxes))
        left, top, right, bottom = grown(area, _NEAR * unit, 0.9 * unit)
        near = (boxes[:, 2] > left) & (boxes[:, 0] < right) & (boxes[:, 3] > top) & (boxes[:, 1] < bottom)
        beyond = np.maximum(area[0] - boxes[:, 0], boxes[:, 2] - area[2])
        for box in boxes[near & (beyond < 6 * unit)].tolist():
            if self.allows(area, both := enclosing(area, tuple(box))):
                area = both
        return area

    def labels_in(self, area: Area) -> Indices:
        inside = self._page.pieces_in(area)
        return np.compress(~self._is_text[inside], inside)


def lone_illustrations(sheet: Sheet) -> tuple[Region, ...]:
    """One figure around all the pictures of a page that has no text, if it has any."""
    if sheet.image is None:
        return ()
    frame, side = LevelFrame(sheet, 0), max(sheet.width, sheet.height)
    image = LevelImage(frame, sheet.image, frame.page_area, 1000 / side)
    ink = EdgeMap(image, np.zeros_like(image.pixels), side / 60, ())
    seeds = [area for area in ink.marks() if ink.is_picture(area)]
    return (Region("figure", frame.page_boxes([enclosing(*seeds)])[0]),) if seeds else ()
