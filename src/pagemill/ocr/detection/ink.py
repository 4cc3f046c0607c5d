"""A survey of a page's ink that needs no model: where the marks are, and how small the print is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.ocr.geometry import Floats, LineBox

# Grey levels by which ink must differ from its paper: above JPEG noise, and below a light or blurred ink.
_LEAST_CONTRAST, _SURE_CONTRAST = 20, 55
_PAPER_SAMPLING = 8
_EDGE_STEP = 30
_FEWEST_GLYPHS = 12
_BATCH = 400


@dataclass(frozen=True)
class Ink:
    """The connected marks of a page, in pixels of the full page.

    `glyphs` picks the marks that stand close to others of their size, as letters do and specks do not.
    `reduced` is the page shrunk by `reduction`, and `mask` is 1 where that has ink, even faint.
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
        return float(np.quantile(sizes, 0.25)) if len(sizes) >= _FEWEST_GLYPHS else None

    def missed_by(self, line_boxes: Sequence[LineBox]) -> Floats:
        """The sizes of the letters that no box covers. They line up, as the grain of a picture does not."""
        # In blurred or clotted print a whole word is one mark, which counts as the letters it has room for.
        usual = self.print_size or 0
        clotted = (self.sizes > usual) & (self.sizes < 4 * usual) & (self.widths < 10 * self.sizes)
        letters = np.where(clotted & (self.fills > 0.4), 1.5 * self.widths / self.sizes, 0).astype(np.intp)
        letters = np.where(letters > 1, letters, self.glyphs) * (self.owners(line_boxes) < 0)
        marks = np.repeat(np.arange(len(letters)), letters)
        places = (np.arange(len(marks)) - np.searchsorted(marks, marks) + 0.5) / letters[marks] - 0.5
        centres, sizes = self.centres[marks], self.sizes[marks]
        centres[:, 0] += places * self.widths[marks]
        return np.asarray(sizes[_in_rows(centres, sizes)])

    def lumped_in(self, line_boxes: Sequence[LineBox]) -> Floats:
        """The sizes of the letters in boxes that are so much higher that they must hold several lines."""
        owners, sizes = self.owners(line_boxes)[self.glyphs], self.sizes[self.glyphs]
        owners, sizes = owners[owners >= 0], sizes[owners >= 0]
        counts = np.bincount(owners, minlength=len(line_boxes))
        means = np.bincount(owners, sizes, len(line_boxes)) / np.maximum(counts, 1)
        lumped = (counts >= 20) & (np.array([line_box.height for line_box in line_boxes]) > 4 * means)
        return np.asarray(sizes[lumped[owners]])

    def large_letters(self, least: float) -> NDArray[np.intp]:
        """The marks of at least that height that stand in a row with two like them."""
        shaped = (self.heights >= least) & (self.widths < 2 * self.heights) & (self.fills > 0.2)
        marks = np.flatnonzero(shaped & (self.widths > 0.08 * self.heights))[:_BATCH]
        heights = self.heights[marks]
        along, across = (np.abs(axis[:, None] - axis) / heights for axis in self.centres[marks].T)
        alike = np.abs(np.log(heights[:, None] / heights)) < 0.45
        return np.compress((alike & (along < 3) & (across < 0.3)).sum(axis=1) >= 3, marks)

    def owners(self, line_boxes: Sequence[LineBox], shortened: float = 0) -> NDArray[np.int32]:
        """For each mark, the index of a box that covers it, or -1. `shortened` is in heights, at each end."""
        cell = 4 * self.reduction
        covered = np.full([side // 4 + 1 for side in self.reduced.shape], -1, np.int32)
        for index, line_box in enumerate(line_boxes):
            if shortened and line_box.aspect > 2:
                end = shortened * line_box.height + cell
                line_box = line_box.part(end, line_box.length - end)
            cv2.fillPoly(covered, [(np.array(line_box.outline()) / cell).astype(np.int32)], index)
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
    stats = stats[stats[:, 2:4].max(axis=1) >= 3]
    extents = stats[:, 2:4] * reduction
    centres = stats[:, :2] * reduction + extents / 2
    # Near the x-height for a letter and for a word whose letters touch, however the page is turned.
    sizes = np.minimum(extents.max(axis=1), 1.5 * extents.min(axis=1))
    shaped = (sizes >= 4 * reduction) & (extents.max(axis=1) < 8 * sizes)
    fills = stats[:, 4] / (stats[:, 2] * stats[:, 3])
    is_dash = (extents[:, 0] > 1.5 * extents[:, 1]) & (fills > 0.75)
    shaped &= ~is_dash
    glyphs = np.zeros(len(sizes), np.bool_)
    glyphs[shaped] = _crowded(centres[shaped], sizes[shaped])
    # Scanner shadows reach the page's edge, and punched holes and folds are small or thin.
    page = np.array(pixels.shape[::-1])
    inner = (np.abs(centres - page / 2) + extents / 2 < 0.47 * page).all(axis=1)
    rows, columns = (slice(side // 4, side - side // 4) for side in edges.shape)
    has_picture = bool((inner & (sizes > 0.06 * page.max())).any() or edges[rows, columns].mean() > 0.03)
    widths, heights = extents.T
    grey = int(np.median(paper))
    return Ink(reduced, mask, reduction, grey, centres, sizes, widths, heights, fills, glyphs, has_picture)


def measure_marks(mask: Pixels) -> Floats:
    """The left, top, width, height and area of each connected mark.

    From the runs of ink in each row: OpenCV's own statistics visit every pixel, and take thrice as long.
    """
    count, labels = cv2.connectedComponents(mask)
    framed = cv2.copyMakeBorder(mask, 0, 0, 1, 1, cv2.BORDER_CONSTANT, value=0)
    flat = framed.ravel()
    starts, ends = np.flatnonzero(flat[1:] != flat[:-1]).reshape(-1, 2).T
    y, x = np.divmod(starts, framed.shape[1])
    marks, lengths = np.asarray(labels[y, x], np.intp) - 1, ends - starts
    left, top = np.full((2, count - 1), max(mask.shape))
    right, bottom = np.zeros((2, count - 1), np.intp)
    np.minimum.at(left, marks, x)
    np.minimum.at(top, marks, y)
    np.maximum.at(right, marks, x + lengths)
    np.maximum.at(bottom, marks, y + 1)
    areas = np.bincount(marks, lengths, count - 1)
    return np.column_stack((left, top, right - left, bottom - top, areas)).astype(np.float64)


def _ink_masks(reduced: Pixels, paper: Pixels) -> tuple[Pixels, Pixels]:
    """What differs clearly from the paper, and the same with the faint ink."""
    contrast = cv2.absdiff(reduced, cv2.resize(paper, reduced.shape[::-1], interpolation=cv2.INTER_LINEAR))
    level, _ = cv2.threshold(np.ascontiguousarray(contrast[::3, ::3]), 0, 1, cv2.THRESH_OTSU)
    level = min(max(level, _LEAST_CONTRAST), _SURE_CONTRAST)
    strong, faint = (cv2.threshold(contrast, n, 1, cv2.THRESH_BINARY)[1] for n in (level, 0.7 * level))
    return np.asarray(strong, np.uint8), np.asarray(faint, np.uint8)


def _without_rims(mask: Pixels, edges: NDArray[np.bool_]) -> Pixels:
    """Leave out where the paper itself changes, as at the rim of a sheet."""
    if not edges.any():
        return mask
    rim = cv2.dilate(edges.view(np.uint8), np.ones((3, 3), np.uint8))
    rim = cv2.resize(rim, mask.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.subtract(mask, rim), np.uint8)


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
        size = sizes[batch, None]
        alike = (sizes[batch] < 1.7 * size) & (size < 1.7 * sizes[batch])
        along, across = (np.abs(axis[:, None] - axis) / size for axis in centres[batch].T)
        near = alike & (along < 7)
        level = (near & (across < 0.35)).sum(axis=1)
        picked[batch] = level >= 5 + 3 * (near & (across > 0.5) & (across < 1.3)).sum(axis=1)
    return picked


def _crowded(centres: Floats, sizes: Floats) -> NDArray[np.bool_]:
    """Pick the marks that share a cell of a few letters' width with three others of about their size."""
    crowded = np.zeros(len(sizes), np.bool_)
    # Two grids, offset in place and in size, so that no word is lost on a cell's border.
    for offset in (0.0, 0.5):
        octave = np.floor(np.log2(sizes) + offset)
        cells = (centres / (7 * 2 ** (octave - offset))[:, None] + offset).astype(np.int64)
        keys = (octave.astype(np.int64) << 48) | (cells[:, 0] << 24) | cells[:, 1]
        _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
        crowded |= counts[cell] >= 4
    return crowded
