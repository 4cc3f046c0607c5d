"""A survey of a page's ink that needs no model: where the marks are, and how small the print is."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.ocr.geometry import Floats, Strip

# Grey levels by which ink must differ from its paper: above JPEG noise, and below a light second ink.
_LEAST_CONTRAST, _SURE_CONTRAST = 20, 80
_PAPER_SAMPLING = 8
_FEWEST_GLYPHS = 12
_BATCH = 400


@dataclass(frozen=True)
class Ink:
    """The connected marks of a page, in pixels of the full page.

    `glyphs` picks the marks that stand close to others of their size, as letters do and specks do not.
    `reduced` is the page shrunk by `reduction`.
    """

    reduced: Pixels
    reduction: int
    paper: int
    centres: Floats
    sizes: Floats
    glyphs: NDArray[np.bool_]
    has_picture: bool

    @property
    def print_size(self) -> float | None:
        """The size of the letters in the smallest print that there is a fair amount of."""
        sizes = self.sizes[self.glyphs]
        return float(np.quantile(sizes, 0.25)) if len(sizes) >= _FEWEST_GLYPHS else None

    def missed_by(self, strips: Sequence[Strip]) -> NDArray[np.bool_]:
        """Pick the glyphs that none of the strips covers and that line up, as the grain of a picture does not."""
        cell = 4 * self.reduction
        covered = np.zeros([side // 4 + 1 for side in self.reduced.shape], np.uint8)
        for strip in strips:
            cv2.fillConvexPoly(covered, (strip.corners()[0] / cell).astype(np.int32), 1)
        x, y = (self.centres / cell).astype(np.intp).T
        missed = self.glyphs & (covered[y, x] == 0)
        missed[missed] = _in_rows(self.centres[missed], self.sizes[missed])
        return np.asarray(missed)


def survey(pixels: Pixels, dpi: float | None) -> Ink:
    reduced, reduction = pixels, 1
    while _can_halve(reduced, reduction, dpi):
        reduced, reduction = halve(reduced), reduction * 2
    sample = np.ascontiguousarray(reduced[::_PAPER_SAMPLING, ::_PAPER_SAMPLING])
    # The local median is the paper whether that is stained, shaded, or darker than its ink.
    paper = cv2.resize(cv2.medianBlur(sample, 9), reduced.shape[::-1], interpolation=cv2.INTER_LINEAR)
    contrast = cv2.absdiff(reduced, paper)
    level, _ = cv2.threshold(np.ascontiguousarray(contrast[::3, ::3]), 0, 1, cv2.THRESH_OTSU)
    _, mask = cv2.threshold(contrast, min(max(level, _LEAST_CONTRAST), _SURE_CONTRAST), 1, cv2.THRESH_BINARY)
    stats = np.asarray(cv2.connectedComponentsWithStats(mask)[2][1:], np.float64)
    stats = stats[stats[:, 2:4].max(axis=1) >= 3]
    extents = stats[:, 2:4] * reduction
    centres = stats[:, :2] * reduction + extents / 2
    # Near the x-height for a letter and for a word whose letters touch, however the page is turned.
    sizes = np.minimum(extents.max(axis=1), 1.5 * extents.min(axis=1))
    shaped = (sizes >= 4 * reduction) & (extents.max(axis=1) < 8 * sizes)
    glyphs = np.zeros(len(sizes), np.bool_)
    glyphs[shaped] = _crowded(centres[shaped], sizes[shaped])
    # Scanner shadows reach the page's edge, and punched holes and folds are small or thin.
    page = np.array(pixels.shape[::-1])
    inner = (np.abs(centres - page / 2) + extents / 2 < 0.47 * page).all(axis=1)
    has_picture = bool((inner & (sizes > 0.08 * page.min())).any())
    return Ink(reduced, reduction, int(np.median(sample)), centres, sizes, glyphs, has_picture)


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
