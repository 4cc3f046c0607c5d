"""Mastheads and very large headlines, which the detector breaks up at the scale that suits the body text."""

from collections.abc import Sequence
from statistics import median

import cv2
import numpy as np

from pagemill.engine.inference import Inference
from pagemill.engine.shapes import DETECTOR_SHAPES
from pagemill.ocr.arrays import Floats
from pagemill.ocr.detection.ink import Ink, Owners
from pagemill.ocr.detection.rules import Rule
from pagemill.ocr.detection.tracing import to_line_box, trace_blobs
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.page_warp import PageWarp

# In the detector's pixels: the height from which it may break letters up, and one that it takes well.
_LARGE, _SUITABLE = 18, 16


def find_display_type(
    ink: Ink,
    line_boxes: Sequence[LineBox],
    owners: Owners,
    rules: Sequence[Rule],
    skew: float,
    scale: float,
    inference: Inference,
) -> list[LineBox]:
    """Look again, coarser than at `scale`, if large letters lie in no box or in many."""
    large = ink.large_letters(max(_LARGE / scale, 2 * (ink.print_size or 0)))
    if not len(large):
        return []
    owners = owners[large]
    fitting = np.array([*(box.height for box in line_boxes), 0])[owners] > 0.8 * ink.heights[large]
    if fitting.all() and 4 * len(set(owners.tolist())) <= len(large):
        return []
    centres, height = ink.centres[large], median(ink.heights[large].tolist())
    top, bottom = max(0, centres[:, 1].min() - 2 * height), centres[:, 1].max() + 2 * height
    columns = [
        _points_on(rule) for rule in rules if rule.is_upright and np.ptp(rule.points[:, 1]) > 3 * height
    ]
    found = []
    for box in _detect_band(ink, int(top), int(bottom), _SUITABLE / height, skew, inference):
        if np.count_nonzero(box.covers(centres)) < 2 or any(_are_alike(box, known) for known in line_boxes):
            continue
        inner = box.part(box.height, box.length - box.height)
        if not any(inner.covers(points).any() for points in columns):
            found.append(box)
    return found


def _detect_band(
    ink: Ink, top: int, bottom: int, scale: float, skew: float, inference: Inference
) -> list[LineBox]:
    band = ink.reduced[top // ink.reduction : bottom // ink.reduction]
    fits = {
        shape: min(scale * ink.reduction, *np.divide(shape, band.shape))
        for shape in DETECTOR_SHAPES
        if max(shape) <= 960
    }
    shape = max(fits, key=lambda shape: (fits[shape], -shape[0] * shape[1]))
    size = [max(1, int(side * fits[shape])) for side in band.shape[::-1]]
    tile = np.full(shape, ink.paper, np.uint8)
    tile[: size[1], : size[0]] = cv2.resize(band, size, interpolation=cv2.INTER_AREA)
    blobs = trace_blobs(
        inference.detect_tiles([tile])[0], np.divide(band.shape[::-1], size) * ink.reduction, inference.config
    )
    boxes = (to_line_box(blob, PageWarp(skew), inference.config) for blob in blobs)
    return [
        LineBox(box.x, box.y + top, box.length, box.height, box.angle)
        for box in boxes
        if not (box.is_steep or box.spine)
    ]


def _are_alike(box: LineBox, known: LineBox) -> bool:
    is_near = abs(box.x - known.x) < box.height and abs(box.y - known.y) < 0.3 * box.height
    return is_near and known.height > 0.65 * box.height and known.length > box.length - 1.2 * box.height


def _points_on(rule: Rule) -> Floats:
    y = np.linspace(rule.points[0, 1], rule.points[-1, 1], 200)
    return np.column_stack((np.interp(y, rule.points[:, 1], rule.points[:, 0]), y))
