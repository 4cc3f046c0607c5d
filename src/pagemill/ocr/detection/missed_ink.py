"""Covering the print that the detector passed over: the ends of lines, and whole lines."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from pagemill.ocr.arrays import Floats, pairs_near
from pagemill.ocr.detection.bitmap import ACROSS, DOWN, Bitmap
from pagemill.ocr.detection.ink import Ink
from pagemill.ocr.detection.level_ink import LevelInk
from pagemill.ocr.detection.marks import find_marks
from pagemill.ocr.geometry import LineBox, measures

# In line heights: the widest gap within a line's ink, and the paper that a box keeps beyond it.
_GAP, _MARGIN = 0.45, 0.15
_MOST_LINES, _MOST_MARKS = 60, 3000


class _Mark(NamedTuple):
    """A letter or a stop beside a box, from `start` to `end` in line heights from the box's middle."""

    box: int
    start: float
    end: float
    is_letter: bool


def with_line_ends(
    line_boxes: Sequence[LineBox], ink: Ink, are_parted: Callable[[Floats], bool]
) -> list[LineBox]:
    """Lengthen each box over the letters and stops that go on from its ends and lie in no other box."""
    result = list(line_boxes)
    for index, group in groupby(_marks_beyond(line_boxes, ink), itemgetter(0)):
        box, marks = line_boxes[index], list(group)
        if box.is_steep or box.spine or box.aspect < 2:
            continue
        backwards = [_Mark(index, -end, -start, is_letter) for _, start, end, is_letter in marks]
        before, after = (_reach(box.aspect / 2, way) * box.height for way in (backwards, marks))
        # Only a little way past a margin, beyond which may lie a note or the facing page.
        middle = np.array(box.height / 2)
        if before > box.height and are_parted(box.place(np.array([-before, 0]), middle)):
            before = 0
        if after > box.height and are_parted(box.place(np.array([box.length, box.length + after]), middle)):
            after = 0
        if before or after:
            result[index] = box.part(-before, box.length + after)
    return result


def _marks_beyond(line_boxes: Sequence[LineBox], ink: Ink) -> list[_Mark]:
    """Box by box, the marks on its level that reach past one of its ends and are in no other."""
    # Blur makes a whole word one mark, which may reach out of a box that covers its middle.
    is_word = ink.widths > 3.5 * ink.heights
    is_free = (is_word | (ink.owners(line_boxes, shortened=0.2) < 0)) & (ink.widths < 8 * ink.heights + 4)
    free = is_free.nonzero()[0][:_MOST_MARKS]
    x, y, length, height, angle = measures(line_boxes)
    cos, sin = np.cos(angle), np.sin(angle)
    # A level line may go on across the whole page. A steep one only claims the marks within it.
    furthest = np.where(np.abs(sin) > np.abs(cos), length / 2, 1.5 * ink.reduced.shape[1] * ink.reduction)
    box, mark = pairs_near(y, 0.35 * height + np.abs(sin) * furthest, ink.centres[free, 1])
    mark, cos, sin, height = free[mark], cos[box], sin[box], height[box]
    dx, dy = ink.centres[mark, 0] - x[box], ink.centres[mark, 1] - y[box]
    along, down = (dx * cos + dy * sin) / height, (dy * cos - dx * sin) / height
    half, tall, ends = ink.widths[mark] / height / 2, ink.heights[mark] / height, length[box] / height / 2
    inside = (np.abs(along) < ends) & (np.abs(down) < 0.3)
    is_letter = (tall > 0.25) & (tall < 0.9) & (np.abs(down) < 0.22) & (half > 0.07)
    is_stop = (tall > 0.08) & (tall <= 0.35) & (half < 0.2) & (down > -0.05) & (down < 0.35) & (along > 0)
    is_claimed = np.zeros(len(is_free), np.bool_)
    is_claimed[mark[inside]] = True
    usable = (is_letter | is_stop) & (inside | ~is_claimed[mark]) & (np.abs(along) + half > ends)
    return list(map(_Mark, *(row[usable].tolist() for row in (box, along - half, along + half, is_letter))))


def _reach(end: float, marks: Sequence[_Mark]) -> float:
    """How far beyond a box's `end` marks go on without a gap. A stop ends them."""
    inked = end - _MARGIN / 2
    for mark in sorted(marks):
        if mark.end > inked:
            if mark.start > inked + (_GAP if mark.is_letter else _GAP / 2):
                break
            inked = mark.end
            if not mark.is_letter:
                break
    return inked + _MARGIN - end if inked > end else 0.0


def missed_lines(level: LevelInk, line_boxes: Sequence[LineBox]) -> list[LineBox]:
    """Boxes for the rows of letter-sized ink that no box covers. Only reading them tells if they are text."""
    free = level.bitmap - Bitmap.of(level.paint(line_boxes))
    thick, long = level.letters(0.55), level.letters(2.5)
    rows = free.closed(level.letters(1.6), ACROSS).eroded(thick, DOWN).opened(long, ACROSS)
    if not rows:
        return []
    found = []
    for x, y, width, height in np.array(find_marks(rows.dilated(thick, DOWN)).boxes()).T[::-1].tolist():
        if height >= 2.5 * level.letter:
            continue
        middle = free.crop(x, y + height // 2, width, 1)[0]
        if np.count_nonzero(middle[1:] != middle[:-1]) > 1.2 * width / level.letter:
            tall = max(1.5 * height, 2.2 * level.letter)
            ends = level.to_page(
                np.array([[x - tall / 3, y + height / 2], [x + width + tall / 3, y + height / 2]])
            )
            (cx, cy), (dx, dy) = ends.mean(axis=0).tolist(), (ends[1] - ends[0]).tolist()
            found.append(
                LineBox(cx, cy, float(np.hypot(dx, dy)), tall / level.scale, float(np.arctan2(dy, dx)))
            )
    return sorted(found, key=lambda box: -box.length)[:_MOST_LINES]
