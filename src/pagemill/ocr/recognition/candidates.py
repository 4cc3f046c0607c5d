"""Weighing further boxes, for missed lines and display type, against what was read in their place."""

import math
from collections.abc import Sequence
from itertools import compress
from statistics import median

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import cut, ink_mask, natural
from pagemill.ocr.recognition.decoding import Cut, Reading

_SURE = 0.85


def cut_candidates(pixels: Pixels, readings: Sequence[Reading], candidates: Sequence[LineBox]) -> list[Cut]:
    usual = median([reading.line_box.height for reading in readings] or [0])
    boxes = [_around_stems(pixels, box) if box.height > 4 * usual else box for box in candidates]
    return [(box, cut(pixels, box, 0.8)) for box in boxes]


def with_candidates(readings: Sequence[Reading], candidates: Sequence[Reading]) -> list[Reading]:
    result = list(readings)
    for candidate in candidates:
        box = candidate.line_box
        if candidate.confidence < _SURE or candidate.evidence < max(1.8, 0.4 * box.aspect):
            continue
        centres = np.array([(r.line_box.x, r.line_box.y) for r in result]).reshape(-1, 2)
        around = np.array([_covers_middle(r.line_box, box) for r in result], np.bool_)
        is_small_print = [r.line_box.height < 0.3 * box.height and r.evidence > 4 for r in result]
        within = (box.covers(centres) | around) & ~np.array(is_small_print, np.bool_)
        rivals = list(compress(result, within))
        # Fragments overlap, and so they read some letters twice.
        doubled = min(1, box.length / max(sum(rival.line_box.length for rival in rivals), 1))
        if candidate.evidence > doubled * sum(rival.evidence for rival in rivals) - 0.3 * (len(rivals) - 2):
            result = [*compress(result, ~within), candidate]
    return result


def _covers_middle(box: LineBox, other: LineBox) -> bool:
    x, y, cos, sin = other.x - box.x, other.y - box.y, math.cos(box.angle), math.sin(box.angle)
    return 2 * abs(x * cos + y * sin) < box.length and 2 * abs(y * cos - x * sin) < box.height


def _around_stems(pixels: Pixels, box: LineBox) -> LineBox:
    """Leave out the small print on either side of a masthead, which has no tall strokes."""
    mask = ink_mask(natural(pixels, box))
    stems = np.flatnonzero(cv2.erode(mask, np.ones((len(mask) // 5, 1), np.uint8), borderValue=0).max(axis=0))
    if not len(stems):
        return box
    start, end = (stems[[0, -1]] * box.length / mask.shape[1]).tolist()
    return box.part(max(0, start - 0.12 * box.height), min(box.length, end + 0.25 * box.height))
