"""Reading the cells that have ink but no word. The detector misses dashes and digits that stand alone."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.decoding import read
from pagemill.ocr.scripts import with_latin_marks
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.sheet import Area, grown
from pagemill.ocr.structure.tables.grid import Grid, GridCell
from pagemill.results import Line, Word

# In grey levels.
_LEAST_CONTRAST = 70
_SURE = 0.8
# Of a dash, which is told by its shape and not by the recogniser.
_DASH_CONFIDENCE = 0.9


def lone_marks(page: LevelPage, grid: Grid, inference: Inference) -> dict[GridCell, Line | None]:
    """What stands in each such cell, or None if it is illegible."""
    sheet, unit = page.frame.sheet, grid.printed.unit
    if sheet.image is None or sheet.is_native:
        return {}
    found: dict[GridCell, Line | None] = {}
    marks: dict[GridCell, Area] = {}
    for cell, area in _inked_cells(page, grid):
        width, height = (area[2] - area[0]) / unit, (area[3] - area[1]) / unit
        if height > 0.5:
            marks[cell] = area
        elif height < 0.3 and 1.5 * height < width < 2:
            dash = "-" if width < 0.55 else "–" if width < 0.95 else "—"
            found[cell] = _line(page, area, dash, _DASH_CONFIDENCE)
    boxes = [_line_box(page, grown(area, unit / 2, unit / 4)) for area in marks.values()]
    image = sheet.image
    if sheet.is_mirrored and boxes:
        image = np.asarray(cv2.flip(image, 1), np.uint8)
        boxes = [replace(box, x=image.shape[1] - box.x, angle=-box.angle) for box in boxes]
    for (cell, area), reading in zip(marks.items(), read(image, boxes, 1, inference), strict=True):
        text = with_latin_marks("".join(reading.text.split()))
        found[cell] = (
            _line(page, area, text, reading.confidence) if text and reading.confidence > _SURE else None
        )
    return found


def _inked_cells(page: LevelPage, grid: Grid) -> Iterator[tuple[GridCell, Area]]:
    """The empty cells with a few marks that touch no border, and the area of those marks."""
    image, on_words, unit = page.image, page.on_words, grid.printed.unit
    if image is None or on_words is None:
        return
    for cell in (cell for cell in grid.cells if not cell.phrases):
        area = grown(grid.area_of(cell), -0.1 * unit, -0.1 * unit)
        crop = image.crop(area)
        if min(crop.shape) < 4:
            continue
        contrast = cv2.absdiff(crop, np.full_like(crop, _paper(crop)))
        contrast[image.crop(area, on_words) > 0] = 0
        if (strongest := int(contrast.max())) <= _LEAST_CONTRAST:
            continue
        ink = (contrast > max(_LEAST_CONTRAST, strongest // 3)).view(np.uint8)
        left, top, width, height, _ = np.asarray(cv2.connectedComponentsWithStats(ink)[2][1:]).T
        right, bottom = left + width, top + height
        inner = (left > 0) & (top > 0) & (right < crop.shape[1]) & (bottom < crop.shape[0])
        inner &= np.maximum(width, height) > 0.2 * unit * image.scale
        # More marks are leaders, a tint or a picture.
        if (
            0 < inner.sum() <= 3
            and np.ptp([top[inner].min(), bottom[inner].max()]) < 1.4 * unit * image.scale
        ):
            box = np.array((left[inner].min(), top[inner].min(), right[inner].max(), bottom[inner].max()))
            a, b, c, d = (box / image.scale + np.tile(area[:2], 2)).tolist()
            yield cell, (a, b, c, d)


def _paper(crop: Pixels) -> int:
    """The median grey."""
    return int(np.bincount(crop.ravel()).cumsum().searchsorted(crop.size / 2))


def _line_box(page: LevelPage, area: Area) -> LineBox:
    """In the pixels of the sheet's image."""
    left, top, right, bottom = area
    scale = page.frame.sheet.image_scale
    start, end = (
        page.frame.to_page(np.array([[left, (top + bottom) / 2], [right, (top + bottom) / 2]])) * scale
    )
    (x, y), (across, down) = ((start + end) / 2).tolist(), (end - start).tolist()
    return LineBox(x, y, math.hypot(across, down), (bottom - top) * scale, math.atan2(down, across))


def _line(page: LevelPage, area: Area, text: str, confidence: float) -> Line:
    corners = page.frame.to_page(np.array(area).take([[0, 1], [2, 1], [2, 3], [0, 3]]))
    a, b, c, d = ((x, y) for x, y in np.rint(corners).astype(int).tolist())
    word = Word(text, round(confidence, 3), page.frame.page_boxes([area])[0])
    return Line(text, word.confidence, (a, b, c, d), (word,))
