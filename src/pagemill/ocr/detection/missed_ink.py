"""Covering the print that the detector passed over: the ends of lines, and whole lines."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.ocr.detection.ink import Ink
from pagemill.ocr.detection.level_ink import LevelInk
from pagemill.ocr.geometry import Floats, LineBox

# In line heights: the widest gap within a line's ink, and the paper that a box keeps beyond it.
_GAP, _MARGIN = 0.45, 0.15
_MOST_LINES, _MOST_MARKS = 60, 3000


def with_line_ends(
    line_boxes: Sequence[LineBox], ink: Ink, are_parted: Callable[[Floats], bool]
) -> list[LineBox]:
    """Lengthen each box over the letters and stops that go on from its ends and lie in no other box."""
    level = [
        index for index, box in enumerate(line_boxes) if not (box.is_steep or box.spine) and box.aspect >= 2
    ]
    result = list(line_boxes)
    if not level:
        return result
    x, y, length, height, angle = np.array([(b.x, b.y, b.length, b.height, b.angle) for b in line_boxes]).T[
        ..., None
    ]
    # Blur makes a whole word one mark, which may reach out of a box that covers its middle.
    is_word = ink.widths > 3.5 * ink.heights
    is_free = (is_word | (ink.owners(line_boxes, shortened=0.2) < 0)) & (ink.widths < 8 * ink.heights + 4)
    free = np.flatnonzero(is_free)[:_MOST_MARKS]
    dx, dy = ink.centres[free, 0] - x, ink.centres[free, 1] - y
    # For each box and mark, in line heights from the box's middle.
    along = (dx * np.cos(angle) + dy * np.sin(angle)) / height
    down = (dy * np.cos(angle) - dx * np.sin(angle)) / height
    half, tall, ends = ink.widths[free] / height / 2, ink.heights[free] / height, length / height / 2
    inside = (np.abs(along) < ends) & (np.abs(down) < 0.3)
    is_letter = (tall > 0.25) & (tall < 0.9) & (np.abs(down) < 0.22) & (half > 0.07)
    is_stop = (tall > 0.08) & (tall <= 0.35) & (half < 0.2) & (down > -0.05) & (down < 0.35) & (along > 0)
    usable = (is_letter | is_stop) & (inside | ~inside.any(axis=0)) & (np.abs(along) + half > ends)
    for index in np.intersect1d(level, np.flatnonzero(usable.any(axis=1))).tolist():
        box, own = line_boxes[index], usable[index]
        marks = half[index, own], is_letter[index, own]
        before, after = (_reach(box.aspect / 2, way * along[index, own], *marks) for way in (-1, 1))
        # Only a little way past a margin, beyond which may lie a note or the facing page.
        stretches = np.array([[-before, 0], [box.aspect, box.aspect + after]]) * box.height
        before, after = (
            0 if gain > 1 and are_parted(points) else gain * box.height
            for gain, points in zip(
                (before, after), box.place(stretches, np.array(box.height / 2)), strict=True
            )
        )
        if before or after:
            result[index] = box.part(-before, box.length + after)
    return result


def _reach(end: float, middles: Floats, halves: Floats, are_letters: NDArray[np.bool_]) -> float:
    """How far beyond a box's `end` marks go on without a gap. A stop ends them."""
    inked = end - _MARGIN / 2
    for mark in np.argsort(middles - halves).tolist():
        if middles[mark] + halves[mark] > inked:
            if middles[mark] - halves[mark] > inked + (_GAP if are_letters[mark] else _GAP / 2):
                break
            inked = middles[mark] + halves[mark]
            if not are_letters[mark]:
                break
    return float(inked + _MARGIN - end) if inked > end else 0.0


def missed_lines(level: LevelInk, line_boxes: Sequence[LineBox]) -> list[LineBox]:
    """Boxes for the rows of letter-sized ink that no box covers. Only reading them tells if they are text."""
    free = level.mask & (level.paint(line_boxes) == 0)
    rows = cv2.morphologyEx(free, cv2.MORPH_CLOSE, np.ones((1, level.letters(1.6)), np.uint8))
    rows = cv2.morphologyEx(
        rows, cv2.MORPH_OPEN, np.ones((level.letters(0.55), level.letters(2.5)), np.uint8)
    )
    found = []
    for contour in cv2.findContours(rows, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        own = free[y : y + height, x : x + width]
        strokes = np.count_nonzero(np.diff(own[height // 2]))
        if height < 2.5 * level.letter and strokes > 1.2 * width / level.letter:
            tall = max(1.5 * height, 2.2 * level.letter)
            ends = level.to_page(
                np.array([[x - tall / 3, y + height / 2], [x + width + tall / 3, y + height / 2]])
            )
            (cx, cy), (dx, dy) = ends.mean(axis=0).tolist(), (ends[1] - ends[0]).tolist()
            found.append(
                LineBox(cx, cy, float(np.hypot(dx, dy)), tall / level.scale, float(np.arctan2(dy, dx)))
            )
    return sorted(found, key=lambda box: -box.length)[:_MOST_LINES]
