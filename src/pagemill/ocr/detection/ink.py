"""A survey of a page's ink that needs no model: where the marks are, and how small the print is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats, pairs_near, quantile, spread
from pagemill.ocr.detection.bitmap import Bitmap
from pagemill.ocr.detection.marks import find_marks
from pagemill.ocr.detection.painting import fill_boxes
from pagemill.ocr.geometry import LineBox

# Grey levels by which ink must differ from its paper: above JPEG noise, and below a light or blurred ink.
_LEAST_CONTRAST, _SURE_CONTRAST = 20, 55
_PAPER_SAMPLING = 8
_EDGE_STEP = 30
_FEWEST_GLYPHS = 12
_BATCH = 400
_FEWEST_IN_ROW = 5

Owners = NDArray[np.int32]


@dataclass(frozen=True)
class Ink:
    """The connected marks of a page, in pixels of the full page.

    `glyphs` picks the marks that stand close to others of their size, as letters do and specks do not.
    `reduced` is the page shrunk by `reduction`, and `mask` is 255 where that has ink, even faint.
    """

    reduced: Pixels
    mask: Pixels
    reduction: int
    paper: int
    centres: Floats
    sizes: Floats
    widths: Floats
    heights: Floats
    fills: Floats
    glyphs: NDArray[np.bool_]
    has_picture: bool

    @cached_property
    def print_size(self) -> float | None:
        """The size of the letters in the smallest print that there is a fair amount of."""
        sizes = self.sizes[self.glyphs]
        return quantile(sizes, 0.25) if len(sizes) >= _FEWEST_GLYPHS else None

    def unowned(self, owners: Owners) -> Floats:
        """The sizes of the letters that no box covers. They line up, as the grain of a picture does not."""
        free = (owners < 0).nonzero()[0]
        sizes, widths = self.sizes[free], self.widths[free]
        # In blurred or clotted print a whole word is one mark, which counts as the letters it has room for.
        usual = self.print_size or 0
        clotted = (sizes > usual) & (sizes < 4 * usual) & (widths < 10 * sizes) & (self.fills[free] > 0.4)
        letters = (clotted * 1.5 * widths / sizes).astype(np.intp)
        letters = np.where(letters > 1, letters, self.glyphs[free])
        if letters.sum() < _FEWEST_IN_ROW:
            return sizes[:0]
        marks, nth = spread(np.zeros_like(letters), letters)
        centres, sizes = self.centres[free[marks]], sizes[marks]
        centres[:, 0] += ((nth + 0.5) / letters[marks] - 0.5) * widths[marks]
        return np.asarray(sizes[_in_rows(centres, sizes)])

    def lumped_in(self, line_boxes: Sequence[LineBox], owners: Owners) -> Floats:
        """The sizes of the letters in boxes that are so much higher that they must hold several lines."""
        owners, sizes = owners[self.glyphs], self.sizes[self.glyphs]
        owners, sizes = owners[owners >= 0], sizes[owners >= 0]
        counts = np.bincount(owners, minlength=len(line_boxes))
        means = np.bincount(owners, sizes, len(line_boxes)) / np.maximum(counts, 1)
        lumped = (counts >= 20) & (np.array([line_box.height for line_box in line_boxes]) > 4 * means)
        return np.asarray(sizes[lumped[owners]])

    def large_letters(self, least: float) -> NDArray[np.intp]:
        """The marks of at least that height that stand in a row with two like them."""
        shaped = (self.heights >= least) & (self.widths < 2 * self.heights) & (self.fills > 0.2)
        marks = np.flatnonzero(shaped & (self.widths > 0.08 * self.heights))[:_BATCH]
        if len(marks) < 3:
            return marks[:0]
        heights = self.heights[marks]
        along, across = (np.abs(axis[:, None] - axis) / heights for axis in self.centres[marks].T)
        alike = np.abs(np.log(heights[:, None] / heights)) < 0.45
        return np.compress((alike & (along < 3) & (across < 0.3)).sum(axis=1) >= 3, marks)

    def owners(self, line_boxes: Sequence[LineBox], shortened: float = 0) -> Owners:
        """For each mark, the index of a box that covers it, or -1. `shortened` is in heights, at each end."""
        cell = 4 * self.reduction
        if shortened:
            ends = ((box, shortened * box.height + cell) for box in line_boxes)
            line_boxes = [box.part(end, box.length - end) if box.aspect > 2 else box for box, end in ends]
        covered = np.full([side // 4 + 1 for side in self.reduced.shape], -1, np.int32)
        fill_boxes(covered, line_boxes, range(len(line_boxes)), np.eye(2, 3) / cell)
        x, y = (self.centres / cell).astype(np.intp).T
        return np.asarray(covered[y, x])


def measure_ink(pixels: Pixels, dpi: float | None) -> Ink:
    reduced, reduction = pixels, 1
    while _can_halve(reduced, reduction, dpi):
        reduced, reduction = halve(reduced), reduction * 2
    # The local median is the paper whether that is stained, shaded, or darker than its ink.
    paper = cv2.medianBlur(np.ascontiguousarray(reduced[::_PAPER_SAMPLING, ::_PAPER_SAMPLING]), 9)
    edges = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _EDGE_STEP
    strong, mask = _ink_masks(reduced, np.asarray(paper, np.uint8))
    stats = measure_marks(_without_rims(strong, edges))
    stats = stats.compress(np.maximum(stats[2], stats[3]) >= 3, axis=1)
    extents = stats[2:4] * reduction
    widths, heights = extents
    centres = stats[:2] * reduction + extents / 2
    longer = np.maximum(widths, heights)
    # Near the x-height for a letter and for a word whose letters touch, however the page is turned.
    sizes = np.minimum(longer, 1.5 * np.minimum(widths, heights))
    fills = stats[4] / (stats[2] * stats[3])
    is_dash = (widths > 1.5 * heights) & (fills > 0.75)
    shaped = (sizes >= 4 * reduction) & (longer < 8 * sizes) & ~is_dash
    glyphs = np.zeros(len(sizes), np.bool_)
    glyphs[shaped] = _crowded(centres.compress(shaped, axis=1), sizes[shaped])
    # Scanner shadows reach the page's edge, and punched holes and folds are small or thin.
    page = np.array(pixels.shape[::-1])[:, None]
    inner = (np.abs(centres - page / 2) + extents / 2 < 0.47 * page).all(axis=0)
    rows, columns = (slice(side // 4, side - side // 4) for side in edges.shape)
    has_picture = bool((inner & (sizes > 0.06 * page.max())).any() or edges[rows, columns].mean() > 0.03)
    middle = np.bincount(paper.ravel()).cumsum().searchsorted(((paper.size + 1) // 2, paper.size // 2 + 1))
    grey = int(middle.sum()) // 2
    return Ink(reduced, mask, reduction, grey, centres.T, sizes, widths, heights, fills, glyphs, has_picture)


def measure_marks(mask: Bitmap) -> Floats:
    """Five rows: the left, top, width, height and area of each connected mark."""
    marks = find_marks(mask)
    return np.array((*marks.boxes(), marks.areas()), np.float64)


def _ink_masks(reduced: Pixels, paper: Pixels) -> tuple[Bitmap, Pixels]:
    """What differs clearly from the paper, and the same with the faint ink."""
    contrast = np.asarray(cv2.resize(paper, reduced.shape[::-1], interpolation=cv2.INTER_LINEAR), np.uint8)
    cv2.absdiff(reduced, contrast, contrast)
    level, _ = cv2.threshold(np.ascontiguousarray(contrast[::3, ::3]), 0, 1, cv2.THRESH_OTSU)
    level = min(max(level, _LEAST_CONTRAST), _SURE_CONTRAST)
    strong = Bitmap.of(contrast > int(level))
    cv2.threshold(contrast, 0.7 * level, 255, cv2.THRESH_BINARY, contrast)
    return strong, contrast


def _without_rims(mask: Bitmap, edges: NDArray[np.bool_]) -> Bitmap:
    """Leave out where the paper itself changes, as at the rim of a sheet."""
    if not edges.any():
        return mask
    rim = cv2.dilate(edges.view(np.uint8), np.ones((3, 3), np.uint8))
    wide = np.asarray(cv2.resize(rim, (mask.width, len(rim)), interpolation=cv2.INTER_NEAREST), np.uint8)
    rows = np.arange(mask.height) * len(rim) // mask.height
    return mask - Bitmap(Bitmap.of(wide).words.take(rows, axis=1), mask.width)


def halve(pixels: Pixels) -> Pixels:
    # Exactly half takes OpenCV's vectorised path, which is many times faster than any other ratio.
    height, width = (side // 2 for side in pixels.shape)
    even = pixels[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _can_halve(reduced: Pixels, reduction: int, dpi: float | None) -> bool:
    if reduced.size < 2_000_000 or min(reduced.shape) < 64:
        return False
    return reduction == 1 or (dpi or 0) / reduction >= 280 or reduced.size > 40_000_000


def _in_rows(centres: Floats, sizes: Floats) -> NDArray[np.bool_]:
    """Pick the marks that have several like them on their own level, and few just above or below it."""
    picked = np.zeros(len(sizes), np.bool_)
    # Marks come sorted from top to bottom, so a batch holds neighbours.
    for start in range(0, len(sizes), _BATCH):
        batch = slice(start, start + _BATCH)
        size = sizes[batch]
        x, y = centres[batch].T
        own, other = pairs_near(y, 1.3 * size, y)
        size, other_size = size[own], size[other]
        near = (other_size < 1.7 * size) & (size < 1.7 * other_size) & (np.abs(x[own] - x[other]) < 7 * size)
        across = np.abs(y[own] - y[other]) / size
        level = np.bincount(own, near & (across < 0.35))
        picked[batch] = level >= _FEWEST_IN_ROW + 3 * np.bincount(own, near & (across > 0.5) & (across < 1.3))
    return picked


def _crowded(centres: Floats, sizes: Floats) -> NDArray[np.bool_]:
    """Pick the marks that share a cell of a few letters' width with three others of about their size.

    `centres` has a row of x and a row of y.
    """
    crowded = np.zeros(len(sizes), np.bool_)
    # Two grids, offset in place and in size, so that no word is lost on a cell's border.
    for offset in (0.0, 0.5):
        octave = np.floor(np.log2(sizes) + offset)
        cells = (centres / (7 * np.exp2(octave - offset)) + offset).astype(np.int64)
        keys = (octave.astype(np.int64) << 48) | (cells[0] << 24) | cells[1]
        ordered = np.sort(keys)
        fourth = np.append(ordered[3:], (-1, -1, -1))
        crowded |= fourth[ordered.searchsorted(keys)] == keys
    return crowded
